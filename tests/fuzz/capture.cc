// All that reads a capture: the decoders, the reader, and what prepares its frames for
// `trace info`, `trace convert` and a replay.
#include "anonymiser.hh"
#include "fuzz.hh"
#include "loadgen/block_loader.hh"
#include "loadgen/replayer.hh"
#include "loadgen/stamp.hh"
#include "trace/trace_stats.hh"

namespace nearslice {

static void check_frames(const std::string &path, const NormaliserConfig &normaliser) {
    static Anonymiser anonymiser({});
    Normaliser frames(path, normaliser);
    uint64_t time_ns = 0;
    for (TraceFrame frame{}; frames.next(frame); time_ns = frame.time_ns) {
        require(frame.captured <= frame.bytes && frame.bytes <= max_frame_bytes);
        require(frame.bytes >= ethernet_header_bytes && frame.time_ns >= time_ns);
        FrameBytes exact(frame.data, frame.data + frame.bytes); // so that any overrun shows
        if (const std::optional<PayloadSpan> payload = find_payload(exact.data(), exact.size()))
            require(payload->start <= payload->end && payload->end <= exact.size());
        shift_flow_port(exact.data(), exact.size(), 1);
        if (const std::optional<FlowHeaders> headers =
                FlowHeaders::find(exact.data(), exact.size())) {
            FrameBytes request(max_frame_bytes);
            make_up_request(exact.data(), *headers, sizeof(Stamp), request.data(), request.size());
            headers->set_endpoints(exact.data(), headers->endpoints(exact.data()).reversed());
        }
        require(anonymiser.apply(exact.data(), exact.size()) <= exact.size());
    }
}

/// Several files give the records of each.
static void check_records(const std::string &path, const InputLimits &limits) {
    TraceStats stats;
    CaptureReader reader(path, limits);
    for (Record record{}; reader.next(record);)
        stats.add(record);
    require(stats.unreadable.records() == 0 || !stats.unreadable.describe(path).empty());
    uint64_t records = 0;
    CaptureReader twice(std::vector{path, path}, limits);
    for (Record record{}; twice.next(record);)
        ++records;
    require(records == 2 * stats.packets);
}

static void fuzz_capture(std::string_view input) {
    const std::string &path = as_file(input);
    ReplayPlan plan;
    plan.shards = 2;
    plan.two_way = input.size() % 2;
    plan.normaliser.keep_checksums = input.size() % 5 == 0;
    plan.normaliser.oversized = static_cast<Oversized>(input.size() % 3);
    plan.normaliser.limits.decompressed_bytes = 1 << 16;
    check_frames(path, plan.normaliser);
    check_records(path, plan.normaliser.limits);
    static Block block;
    BlockLoader loader(path, plan);
    do
        loader.fill(block);
    while (block.pass_length == 0);
}

} // namespace nearslice

FUZZ_TARGET(fuzz_capture)
