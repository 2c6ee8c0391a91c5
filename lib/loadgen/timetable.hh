// Walks one core's shard of a trace, pass after pass, and says which frames are due.
//
// A shard has whole flows, and all shards keep one schedule that is counted from the start. No
// frame is given out early or skipped. One that is late is given out as soon as it is asked for.
#pragma once

#include "loadgen/pacer.hh"
#include "loadgen/replay_counts.hh"
#include "loadgen/replay_trace.hh"

#include <cstdint>
#include <utility>

namespace nearslice {

struct DueFrame {
    const StoredFrame *stored; ///< if the trace streams, valid only until the next frame
    uint64_t due_ns;           ///< from the start
    uint64_t fresh_pass;       ///< the number of its pass if each opens new flows, and otherwise 0
};

class Timetable {
public:
    /// `trace` must outlive the timetable.
    Timetable(ReplayTrace &trace, unsigned shard);

    /// Calls `take(DueFrame)` for up to `max_count` of the frames that are due, and returns how
    /// many. They are all warm-up or none. The first call starts the schedule.
    template <typename Take>
    unsigned take_due(uint64_t now_ns, unsigned max_count, Take take);

    /// Records when the frames of the last take_due() left.
    void note_departure(uint64_t now_ns);

    /// Goes on at a rate that Pacer::check_change() allows. Returns false, and changes nothing,
    /// while the next frame of a streamed trace is still being read.
    bool set_rate(uint64_t now_ns, const Rate &rate);

    uint64_t since_start_ns(uint64_t now_ns) const {
        return std::max(now_ns, _start_ns) - _start_ns;
    }
    bool paced() const { return _paced; }
    bool warming_up() const { return _warming_up; }
    bool done() const { return _done; }

    /// Returns the rates and times, with every frame that was taken counted as sent.
    ReplayCounts counts() const;

private:
    template <typename Take>
    unsigned take_from_block(unsigned max_count, Take &take);
    void set_time(uint64_t now_ns);
    unsigned sendable(unsigned max_count, bool starts_burst);
    bool time_has_run_out();
    bool enter_block();
    void end_warm_up();
    void finish();

    ReplayTrace &_trace;
    const ReplayPlan _plan;
    const unsigned _shard;
    bool _paced;

    uint64_t _start_ns = 0;
    uint64_t _poll_gap_ns = 0;
    uint64_t _polled_ns = 0; ///< this and the times below are from the start
    uint64_t _phase_end_ns;  ///< of the warm-up, and then of the replay
    uint64_t _due_ns = 0;    ///< of `_frame`
    uint64_t _give_up_ns = UINT64_MAX;
    bool _warming_up = true;
    bool _done = false;

    const StoredFrame *_frame = nullptr;
    const StoredFrame *_block_end = nullptr;
    uint64_t _next_block = 0;
    uint64_t _block_position = 0; ///< from the start of the replay
    uint64_t _pass_position = 0;
    uint64_t _ending_pass_length = 0; ///< of the pass that this block ends, or 0
    uint64_t _pass = 0;
    uint64_t _pass_frames = 0; ///< 0 until a pass has ended
    uint64_t _warm_up_frames = 0;
    uint64_t _taken = 0;
    uint64_t _taken_at_other_rates = 0;

    ReplayCounts _counts;
    uint64_t _first_due_ns = 0; ///< of the last take_due()
    Pacer _pacer;
};

template <typename Take>
[[gnu::always_inline]] inline unsigned Timetable::take_due(uint64_t now_ns, unsigned max_count,
                                                           Take take) {
    set_time(now_ns);
    unsigned count = 0;
    while (const unsigned allowed = sendable(max_count - count, count == 0)) {
        if (count == 0)
            _first_due_ns = _due_ns;
        count += take_from_block(allowed, take);
        if (count == max_count || _frame != _block_end)
            break;
    }
    return count;
}

template <typename Take>
[[gnu::always_inline]] inline unsigned Timetable::take_from_block(unsigned max_count, Take &take) {
    // The compiler takes any member to be changed by a write to a buffer, so the loop uses copies.
    const uint64_t latest_ns = std::min(_polled_ns, _phase_end_ns - 1);
    const uint64_t fresh_pass = _plan.fresh_flows ? _pass : 0;
    const StoredFrame *const end = _block_end;
    const StoredFrame *frame = _frame;
    const bool paced = _paced;
    uint64_t due_ns = _due_ns;
    uint64_t last_due_ns = 0;
    unsigned count = 0;
    do {
        take(DueFrame{frame, due_ns, fresh_pass});
        last_due_ns = due_ns;
        ++count;

        frame = frame->next();
        if (frame == end)
            break;
        __builtin_prefetch(frame->data() + 8 * line_bytes);
        if (paced)
            due_ns = _pacer.due_ns(_block_position + frame->position);
    } while (count < max_count && due_ns <= latest_ns);

    _frame = frame;
    _due_ns = due_ns;
    _taken += count;
    _counts.last_due_ns = last_due_ns;
    return count;
}

[[gnu::always_inline]] inline void Timetable::set_time(uint64_t now_ns) {
    if (_start_ns == 0)
        _start_ns = _trace.start_ns(now_ns);
    const uint64_t elapsed_ns = since_start_ns(now_ns);
    _poll_gap_ns = elapsed_ns - std::exchange(_polled_ns, elapsed_ns);
}

/// Returns how many frames may be taken now, at most. That is 0 unless `_frame` is due.
[[gnu::always_inline]] inline unsigned Timetable::sendable(unsigned max_count, bool starts_burst) {
    if (_done)
        return 0;
    const bool has_frame = _frame != _block_end || enter_block();
    if (_done)
        return 0;

    // A paced replay goes by its schedule, so that it always sends the same frames. Only one that
    // is hopelessly behind goes by the clock. A burst is all warm-up or none.
    const uint64_t progress_ns = _paced ? _due_ns : _polled_ns;
    if (_warming_up &&
        (progress_ns >= _phase_end_ns || _polled_ns >= _phase_end_ns + ns_per_second)) {
        if (!starts_burst)
            return 0;
        end_warm_up();
    }
    uint64_t left = UINT64_MAX;
    if (_plan.loops && _pass_frames && !_warming_up)
        if (uint64_t frames = 0; !__builtin_mul_overflow(_plan.loops, _pass_frames, &frames))
            left = frames - (_taken - _warm_up_frames);
    if (left == 0 || progress_ns >= _phase_end_ns) {
        finish();
        return 0;
    }

    if (_plan.duration_ns && _polled_ns >= _plan.warm_up_ns + _plan.duration_ns && starts_burst &&
        time_has_run_out())
        return 0;
    if (_due_ns > _polled_ns)
        return 0;
    if (!has_frame || max_count == 0) {
        (has_frame ? _counts.without_buffers_ns : _counts.without_trace_ns) += _poll_gap_ns;
        return 0;
    }
    return std::min<uint64_t>(max_count, left);
}

[[gnu::always_inline]] inline void Timetable::note_departure(uint64_t now_ns) {
    _counts.last_sent_ns = since_start_ns(now_ns);
    if (_paced && !_warming_up)
        _counts.max_lag_ns = std::max(_counts.max_lag_ns, _counts.last_sent_ns - _first_due_ns);
}

} // namespace nearslice
