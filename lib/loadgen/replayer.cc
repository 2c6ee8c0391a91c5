#include "loadgen/replayer.hh"

#include "loadgen/stamp.hh"

#include <utility>

namespace nearslice {

Replayer::Replayer(ReplayTrace &trace, unsigned share)
    : _trace(trace), _plan(trace.plan()), _share(share),
      _paced(_plan.rate.unit != Rate::Unit::flat_out), _phase_end_ns(_plan.warm_up_ns),
      _pacer(_plan, trace.facts()) {
    _counts.rate = _plan.rate;
}

void Replayer::set_time(uint64_t now_ns) {
    if (_start_ns == 0)
        _start_ns = _trace.start_ns(now_ns);
    const uint64_t elapsed_ns = std::max(now_ns, _start_ns) - _start_ns;
    _poll_gap_ns = elapsed_ns - std::exchange(_polled_ns, elapsed_ns);
}

/// How many frames may be written now, at most; 0 unless `_frame` is due.
unsigned Replayer::allowance(unsigned most, bool starts_burst) {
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
            left = frames - (_counts.sent - _warm_up_frames);
    if (left == 0 || progress_ns >= _phase_end_ns) {
        finish();
        return 0;
    }

    if (_plan.duration_ns && _polled_ns >= _plan.warm_up_ns + _plan.duration_ns && starts_burst &&
        gives_up())
        return 0;
    if (_due_ns > _polled_ns)
        return 0;
    if (!has_frame || most == 0) {
        (has_frame ? _counts.without_buffers_ns : _counts.without_trace_ns) += _poll_gap_ns;
        return 0;
    }
    return std::min<uint64_t>(most, left);
}

/// Past its end, a replay has a short while to catch up, however long it has been stalled.
bool Replayer::gives_up() {
    constexpr uint64_t grace_ns = 100'000'000;
    _give_up_ns = std::min(_give_up_ns, _polled_ns + grace_ns);
    if (_polled_ns < _give_up_ns)
        return false;
    _counts.cut_off = true;
    _counts.last_sent_ns = _polled_ns;
    _counts.longest_lag_ns = std::max(_counts.longest_lag_ns, _polled_ns - _due_ns);
    finish();
    return true;
}

/// Moves on to the next block that has frames of this share. Returns false if there is none yet.
bool Replayer::enter_block() {
    while (_frame == _block_end) {
        if (_ending_pass_length) {
            _pass_position += std::exchange(_ending_pass_length, 0);
            if (_pass++ == 0)
                _pass_frames = _counts.sent;
        }
        const Block *block = _trace.block(_share, _next_block);
        if ((_pass > 0 && _pass_frames == 0) || (!block && _trace.lacks(_next_block)))
            finish();
        if (!block || _done)
            return false;
        ++_next_block;
        _frame = block->begin(_share);
        _block_end = block->end(_share);
        _block_position = _pass_position + block->position;
        _ending_pass_length = block->pass_length;
        _due_ns = _pacer.due_ns(_block_position); // at the earliest, while no frame is known
    }
    _due_ns = _pacer.due_ns(_block_position + _frame->position);
    return true;
}

void Replayer::end_warm_up() {
    _warming_up = false;
    _warm_up_frames = _counts.sent;
    _phase_end_ns = _plan.duration_ns ? _plan.warm_up_ns + _plan.duration_ns : UINT64_MAX;
}

void Replayer::finish() {
    _done = true;
    _trace.release(_share);
}

void Replayer::stamp(uint64_t now_ns) {
    const uint64_t sent_ns = _counts.last_sent_ns = std::max(now_ns, _start_ns) - _start_ns;
    const unsigned stream = _warming_up ? Stamp::warm_up_stream : _plan.first_stream + _share;
    const uint64_t paced_mask = _paced ? UINT64_MAX : 0;
    const unsigned waiting = std::exchange(_waiting, 0);
    const uint32_t sequence = _counts.timed;
    for (unsigned i = 0; i < waiting; ++i) {
        const Unstamped frame = _unstamped[i];
        store(frame.at, Stamp::make(stream, sequence + i, now_ns,
                                    (sent_ns - frame.due_ns) & paced_mask, frame.replaced_sum));
    }
    if (!_warming_up) {
        _counts.timed += waiting;
        _counts.longest_lag_ns =
            std::max(_counts.longest_lag_ns, (sent_ns - _first_due_ns) & paced_mask);
    }
}

ReplayCounts Replayer::counts() const {
    ReplayCounts counts = _counts;
    counts.own_requested_pps = counts.per_second(counts.last_due_ns);
    return counts;
}

} // namespace nearslice
