// Decides when each frame of a trace is due, and writes it out with its stamp.
//
// Every frame is scheduled against the start, never against the frame before, so a stall is made
// up for and shows as lag in the stamps.
#pragma once

#include "loadgen/rate.hh"
#include "loadgen/replay_trace.hh"

#include <array>

namespace nearslice {

struct ReplayPlan {
    Rate rate;
    uint64_t loops = 1;       ///< passes over the trace; 0 for no limit
    uint64_t duration_ns = 0; ///< 0 for no limit. The first limit reached ends the replay.
};

struct ReplayCounts {
    uint64_t sent = 0;
    uint64_t bytes = 0;
    double requested_pps = 0; ///< over the frames sent; 0 when flat out
    double achieved_pps = 0;
};

/// How long one pass takes at `rate`; 0 when flat out.
double pass_ns(const ReplayTrace &trace, Rate rate);

class Replayer {
public:
    static constexpr unsigned most_burst = 32;

    /// `trace` must outlive the replayer.
    Replayer(const ReplayTrace &trace, const ReplayPlan &plan);

    /// Whether a frame should be written now. The first call starts the schedule.
    bool due(uint64_t now_ns) {
        if (!_started)
            start(now_ns);
        const uint64_t elapsed_ns = now_ns - _start_ns;
        _done |= elapsed_ns >= _cut_off_ns;
        return !_done && _due_ns <= elapsed_ns;
    }

    /// Copies the frame that is due into `buffer`, and returns its length. At most `most_burst`
    /// frames may wait for stamp().
    unsigned write(uint8_t *buffer);

    /// Stamps the frames written since the last call. Call it last before sending them, so that
    /// the time spent copying is not counted as latency.
    void stamp(uint64_t now_ns);

    bool done() const { return _done; }
    ReplayCounts counts() const;

private:
    struct Unstamped {
        uint8_t *at;
        uint64_t due_ns;
        uint32_t sequence;
        uint16_t replaced_sum;
    };

    void start(uint64_t now_ns);
    void advance();

    const ReplayTrace &_trace;
    ReplayPlan _plan;
    double _ns_per_unit; ///< the unit is a packet, a byte or a nanosecond of the capture
    uint64_t _cut_off_ns;

    bool _started = false;
    bool _done = false;
    uint64_t _start_ns = 0;
    uint64_t _due_ns = 0; ///< of the next frame, from the start
    size_t _next = 0;
    uint64_t _passes = 0;
    uint64_t _sent = 0;
    uint64_t _bytes = 0;
    uint64_t _last_due_ns = 0;
    uint64_t _last_sent_ns = 0;

    unsigned _waiting = 0;
    std::array<Unstamped, most_burst> _unstamped{};
};

} // namespace nearslice
