// A seeded stand-in for a campus trace.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

namespace nearslice {

/// The source address of every synthetic frame. The label survives copying and conversion.
inline constexpr std::array<uint8_t, 6> synthetic_source_mac = {0x02, 's', 'y', 'n', 't', 'h'};

struct SynthConfig {
    uint64_t packets = 100'000;
    uint32_t flows = 5000; ///< at most one for each packet
    uint64_t seed = 1;
    /// 0 gives the campus mix of sizes, mostly TCP, with heavy-tailed flows. Any other size gives
    /// UDP frames of that many bytes, spread evenly over the flows.
    unsigned frame_bytes = 0;
};

using FrameSink = std::function<void(const uint8_t *frame, uint32_t bytes, uint64_t time_ns)>;

/// Makes valid IPv4 frames from clients in 10.0.0.0/8, the flows in random order.
void synthesise(const SynthConfig &config, const FrameSink &sink);

} // namespace nearslice
