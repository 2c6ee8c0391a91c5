// A libFuzzer target for all that reads a capture: the decoders, the reader, and what prepares its
// frames for `trace info`, `trace convert` and a replay. `./dev fuzz` runs it.
#include "anonymiser.hh"
#include "base/error.hh"
#include "loadgen/block_filler.hh"
#include "loadgen/fresh_flows.hh"
#include "loadgen/stamp.hh"
#include "trace/census.hh"

#include <sys/mman.h>
#include <unistd.h>

using namespace nearslice;

namespace {

void require(bool holds) {
    if (!holds)
        std::abort();
}

void check_frames(const std::string &path, const NormalForm &form) {
    static Anonymiser anonymiser({});
    Normaliser frames(path, form);
    uint64_t time_ns = 0;
    for (NormalFrame frame{}; frames.next(frame); time_ns = frame.time_ns) {
        require(frame.captured <= frame.bytes && frame.bytes <= longest_frame_bytes);
        require(frame.bytes >= ethernet_header_bytes && frame.time_ns >= time_ns);
        FrameBytes exact(frame.data, frame.data + frame.bytes); // so that any overrun shows
        if (const std::optional<PayloadSpan> payload = find_payload(exact.data(), exact.size()))
            require(payload->start <= payload->end && payload->end <= exact.size());
        freshen_flow(exact.data(), exact.size(), 1);
        require(anonymiser.apply(exact.data(), exact.size()) <= exact.size());
    }
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    static const int file = memfd_create("capture", 0);
    static const std::string path = concat("/proc/self/fd/", file);
    require(ftruncate(file, 0) == 0 && pwrite(file, data, bytes, 0) == static_cast<ssize_t>(bytes));

    ReplayPlan plan;
    plan.shares = 2;
    plan.form.keep_checksums = bytes % 5 == 0;
    plan.form.oversized = static_cast<Oversized>(bytes % 3);
    plan.form.limits.decompressed_bytes = 1 << 16;
    try {
        check_frames(path, plan.form);
        CaptureReader reader(path, plan.form.limits);
        Census census;
        for (Record record{}; reader.next(record);)
            census.add(record);
        static Block block;
        BlockFiller filler(path, plan);
        do
            filler.fill(block);
        while (block.pass_length == 0);
    } catch (const InputError &) { // the right answer to a bad file
    }
    return 0;
}
