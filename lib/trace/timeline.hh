// Capture time made fit to replay.
#pragma once

#include "base/clock.hh"

#include <algorithm>

namespace nearslice {

inline constexpr uint64_t default_longest_gap_ns = ns_per_second;

/// Time from the first record that never falls: a step back takes no time, and a longer silence
/// than `max_gap_ns` is shortened to that.
class Timeline {
public:
    explicit Timeline(uint64_t max_gap_ns = default_longest_gap_ns) : _max_gap_ns(max_gap_ns) {}

    uint64_t advance(uint64_t recorded_ns) {
        if (!_started)
            _origin_ns = _previous_ns = _latest_ns = recorded_ns;
        _started = true;
        _steps_back += recorded_ns < _previous_ns;

        // Where sources interleave, the way back up to the latest record must not count again.
        if (recorded_ns >= _latest_ns && recorded_ns - _latest_ns <= _max_gap_ns)
            _elapsed_ns = std::max(_elapsed_ns, _at_latest_ns + (recorded_ns - _latest_ns));
        else if (recorded_ns > _previous_ns)
            _elapsed_ns += capped(recorded_ns - _previous_ns);
        if (recorded_ns >= _latest_ns || _latest_ns - recorded_ns > _max_gap_ns) {
            _latest_ns = recorded_ns;
            _at_latest_ns = _elapsed_ns;
        }
        _previous_ns = recorded_ns;
        return _elapsed_ns;
    }

    /// Returns the recorded time of the first record.
    uint64_t origin_ns() const { return _origin_ns; }
    uint64_t elapsed_ns() const { return _elapsed_ns; }
    uint64_t steps_back() const { return _steps_back; }
    uint64_t gaps_capped() const { return _gaps_capped; }

private:
    uint64_t capped(uint64_t gap_ns) {
        _gaps_capped += gap_ns > _max_gap_ns;
        return std::min(gap_ns, _max_gap_ns);
    }

    uint64_t _max_gap_ns;
    bool _started = false;
    uint64_t _origin_ns = 0;
    uint64_t _previous_ns = 0;
    uint64_t _latest_ns = 0;
    uint64_t _at_latest_ns = 0; ///< the time elapsed by then
    uint64_t _elapsed_ns = 0;
    uint64_t _steps_back = 0;
    uint64_t _gaps_capped = 0;
};

} // namespace nearslice
