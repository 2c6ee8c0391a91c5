// What a generator was asked for, and what it did.
#pragma once

#include "base/json.hh"
#include "loadgen/plan.hh"

#include <cstdint>
#include <optional>

namespace nearslice {

/// What a two-way replay has done with the replies, in the warm-up too.
struct TwoWayCounts {
    uint64_t replies_sent = 0;
    uint64_t replies_held = 0;     ///< were due before their request had come back
    uint64_t replies_skipped = 0;  ///< were never sent, because it did not come back in time
    uint64_t requests_held = 0;    ///< waited behind a reply of their connection
    uint64_t requests_made_up = 0; ///< for replies that had none; they are sent as warm-up
    uint64_t longest_hold_ns = 0;

    TwoWayCounts &operator+=(const TwoWayCounts &other);
};

/// The counts of one core, or of several together. Times are from the start of the replay.
struct ReplayCounts {
    Rate rate;
    uint64_t sent = 0;
    uint64_t bytes = 0;
    uint64_t timed = 0;       ///< stamped, after the warm-up
    uint64_t untimed = 0;     ///< could not be stamped
    uint64_t rate_set_ns = 0; ///< when `rate` took effect; the rates below are from then
    uint64_t scheduled = 0;   ///< frames of the trace that have had their turn since then
    uint64_t last_due_ns = 0;
    uint64_t last_sent_ns = 0;
    uint64_t max_lag_ns = 0;
    uint64_t without_trace_ns = 0; ///< waiting for a trace that streams
    uint64_t without_buffers_ns = 0;
    uint64_t device_full_ns = 0;
    bool cut_off = false;         ///< time ran out with frames still due
    double own_requested_pps = 0; ///< the sum of each core's, over its own frames
    std::optional<TwoWayCounts> two_way;

    ReplayCounts &operator+=(const ReplayCounts &other);

    uint64_t warm_up() const { return sent - timed - untimed; }

    /// Returns the rate of the scheduled frames, if the last of them is at `end_ns`.
    double per_second(uint64_t end_ns) const;

    /// Returns the rate that the schedule asked of the frames sent, which is 0 when flat out.
    double requested_pps() const;
    double achieved_pps() const;

    /// Returns the achieved rate at the layer of the request, if that is in bits.
    double achieved_bps() const;

    /// Returns what held the generator over 0.1% below the request: "core", "buffers" or "trace".
    /// It is "link" if the device was full for over 0.1% of the time, even if the rate was met,
    /// because the packets then queued after they were stamped. It is null if all went well.
    const char *bottleneck() const;

    /// Returns the rates, and any bottleneck with its remedy, in a sentence or two.
    std::string describe() const;
};

Json summary(const TwoWayCounts &counts);
Json summary(const ReplayCounts &counts);

} // namespace nearslice
