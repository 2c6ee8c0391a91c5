// The keywords that describe a replay, which LoadGen and RingTestbed share.
#pragma once

#include "base/text.hh"
#include "loadgen/plan.hh"
#include "support/glue.hh"

#include <click/args.hh>

namespace nearslice {

class ReplayArguments {
public:
    Args &read(Args &args) {
        return args.read("RATE", AnyArg(), _rate)
            .read("LOOPS", WordArg(), _loops)
            .read("DURATION", _duration)
            .read("WARM_UP", _warm_up)
            .read("FRESH_FLOWS", _plan.fresh_flows)
            .read("SEED", _plan.seed)
            .read("KEEP_CHECKSUMS", _plan.normaliser.keep_checksums)
            .read("OVERSIZED", WordArg(), _oversized)
            .read("MAX_GAP", _max_gap)
            .read("MEMORY", AnyArg(), _memory)
            .read("MAX_DECOMPRESSED", AnyArg(), _decompressed);
    }

    /// Call it once `args` is complete. Throws InputError for a value that makes no sense.
    ReplayPlan plan() const {
        ReplayPlan plan = _plan;
        plan.duration_ns = _duration.nsecval();
        plan.warm_up_ns = _warm_up.nsecval();
        if (_loops.lower() == "auto")
            plan.loops = plan.duration_ns ? 0 : 1;
        else if (!IntArg().parse(_loops, plan.loops))
            throw InputError("LOOPS ", quote(from_click(_loops)),
                             " is not a count: give a whole number, or auto");
        plan.rate = parse_rate(from_click(cp_unquote(_rate)));
        plan.normaliser.max_gap_ns = _max_gap.nsecval();
        plan.normaliser.oversized = parse_oversized(from_click(_oversized));
        plan.normaliser.limits.decompressed_bytes = bytes_in(_decompressed);
        plan.memory_bytes = bytes_in(_memory);
        return plan;
    }

private:
    /// Returns 0 for `auto`.
    static uint64_t bytes_in(const String &text) {
        const String word = cp_unquote(text);
        return word.lower() == "auto" ? 0 : parse_bytes(from_click(word));
    }

    ReplayPlan _plan;
    String _rate = "1x";
    String _loops = "auto";
    String _oversized = "segment";
    String _memory = "auto";
    String _decompressed = "auto";
    Timestamp _duration;
    Timestamp _warm_up;
    Timestamp _max_gap = Timestamp::make_nsec(default_longest_gap_ns);
};

} // namespace nearslice
