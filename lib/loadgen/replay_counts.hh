// What a generator was asked for, and what it did.
#pragma once

#include "base/json.hh"
#include "loadgen/plan.hh"

#include <cstdint>

namespace nearslice {

/// The counts of one core, or of several together. Times are from the start of the replay.
struct ReplayCounts {
    Rate rate;
    uint64_t sent = 0;
    uint64_t bytes = 0;
    uint64_t timed = 0;   ///< stamped, after the warm-up
    uint64_t untimed = 0; ///< could not be stamped
    uint64_t last_due_ns = 0;
    uint64_t last_sent_ns = 0;
    uint64_t max_lag_ns = 0;
    uint64_t without_trace_ns = 0; ///< waiting for a trace that streams
    uint64_t without_buffers_ns = 0;
    bool cut_off = false;         ///< time ran out with frames still due
    double own_requested_pps = 0; ///< the sum of each core's, over its own frames

    ReplayCounts &operator+=(const ReplayCounts &other);

    uint64_t warm_up() const { return sent - timed - untimed; }
    double per_second(uint64_t span_ns) const;

    /// Returns the rate that the schedule asked of the frames sent, which is 0 when flat out.
    double requested_pps() const;
    double achieved_pps() const { return per_second(last_sent_ns); }

    /// Returns the achieved rate at the layer of the request, if that is in bits.
    double achieved_bps() const;

    /// Returns what held the generator over 0.1% below the request: "core", "buffers" or "trace".
    /// It is null if nothing did.
    const char *bottleneck() const;

    /// Returns the rates, and any bottleneck with its remedy, in a sentence or two.
    std::string describe() const;
};

Json summary(const ReplayCounts &counts);

} // namespace nearslice
