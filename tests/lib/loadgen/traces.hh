// Captures that tests of the generator make up and load.
#pragma once

#include "loadgen/replay_trace.hh"
#include "support.hh"
#include "trace/pcap.hh"

namespace nearslice {

inline constexpr uint64_t start_ns = (uint64_t{1} << 48) - 5000; // so that the stamp's time wraps

struct Capture {
    std::vector<Bytes> frames;
    std::vector<uint64_t> times_ns{};
    std::vector<uint32_t> captured_bytes{}; ///< of the first frames; the others are whole
};

/// Also for a trace that streams: the file lives as long as it does.
struct Loaded {
    TempFile file;
    std::optional<ReplayTrace> trace;

    explicit Loaded(const Capture &capture, const ReplayPlan &plan = {}) {
        PcapWriter writer(file.path);
        for (size_t i = 0; i < capture.frames.size(); ++i)
            writer.write(capture.frames[i].data(), capture.frames[i].size(),
                         capture.times_ns.empty() ? 0 : capture.times_ns[i],
                         i < capture.captured_bytes.size() ? capture.captured_bytes[i]
                                                           : UINT32_MAX);
        writer.finish();
        trace.emplace(file.path, plan);
    }
};

inline TestPacket packet_in(const Bytes &frame) {
    return TestPacket(Bytes(frame.begin() + 14, frame.end()));
}

} // namespace nearslice
