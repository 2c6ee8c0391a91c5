// The keywords that describe a replay, which LoadGen and RingTestbed share.
#pragma once

#include "base/text.hh"
#include "loadgen/plan.hh"
#include "support/glue.hh"

#include <click/args.hh>

namespace nearslice {

/// Parses the names of a capture's files and folders, with spaces between them.
struct TraceArg {
    static bool parse(const String &text, std::vector<std::string> &names, const ArgContext &args) {
        Vector<String> words;
        cp_spacevec(text, words);
        names.clear();
        for (const String &word : words) {
            String name;
            if (!FilenameArg::parse(word, name, args))
                return false;
            names.push_back(from_click(name));
        }
        return !names.empty();
    }
};

class ReplayArguments {
public:
    Args &read(Args &args) {
        return args.read("RATE", AnyArg(), _rate)
            .read("LOOPS", WordArg(), _loops)
            .read("DURATION", _duration)
            .read("WARM_UP", _warm_up)
            .read("FRESH_FLOWS", _plan.fresh_flows)
            .read("TWO_WAY", _plan.two_way)
            .read("INSIDE", AnyArg(), _inside)
            .read("MAX_HOLD", _max_hold)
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
        plan.rate = parse_rate(from_click(rate()));
        plan.inside = Networks(from_click(cp_unquote(_inside)));
        plan.max_hold_ns = _max_hold.nsecval();
        plan.normaliser.max_gap_ns = _max_gap.nsecval();
        plan.normaliser.oversized = parse_oversized(from_click(_oversized));
        plan.normaliser.limits.decompressed_bytes = bytes_in(_decompressed);
        plan.memory_bytes = bytes_in(_memory);
        return plan;
    }

    /// Returns RATE as it was given.
    String rate() const { return cp_unquote(_rate); }

private:
    /// Returns 0 for `auto`.
    static uint64_t bytes_in(const String &text) {
        const String word = cp_unquote(text);
        return word.lower() == "auto" ? 0 : parse_bytes(from_click(word));
    }

    ReplayPlan _plan;
    String _rate = "1x";
    String _loops = "auto";
    String _inside;
    String _oversized = "segment";
    String _memory = "auto";
    String _decompressed = "auto";
    Timestamp _duration;
    Timestamp _warm_up;
    Timestamp _max_hold = Timestamp::make_nsec(_plan.max_hold_ns);
    Timestamp _max_gap = Timestamp::make_nsec(default_longest_gap_ns);
};

} // namespace nearslice
