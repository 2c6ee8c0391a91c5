#include "loadgen/timetable.hh"

namespace nearslice {

Timetable::Timetable(ReplayTrace &trace, unsigned shard)
    : _trace(trace), _plan(trace.plan()), _shard(shard),
      _paced(_plan.rate.unit != Rate::Unit::flat_out), _phase_end_ns(_plan.warm_up_ns),
      _pacer(_plan, trace.totals()) {
    _counts.rate = _plan.rate;
}

/// Past its end, a replay has a short while to catch up, however long it has been stalled.
bool Timetable::time_has_run_out() {
    constexpr uint64_t grace_ns = 100'000'000;
    _give_up_ns = std::min(_give_up_ns, _polled_ns + grace_ns);
    if (_polled_ns < _give_up_ns)
        return false;
    _counts.cut_off = true;
    _counts.last_sent_ns = _polled_ns;
    _counts.max_lag_ns = std::max(_counts.max_lag_ns, _polled_ns - _due_ns);
    finish();
    return true;
}

/// Moves on to the next block that has frames of this shard. Returns false if there is none yet.
bool Timetable::enter_block() {
    while (_frame == _block_end) {
        if (_ending_pass_length) {
            _pass_position += std::exchange(_ending_pass_length, 0);
            if (_pass++ == 0)
                _pass_frames = _taken;
        }
        const Block *block = _trace.block(_shard, _next_block);
        if ((_pass > 0 && _pass_frames == 0) || (!block && _trace.lacks(_next_block)))
            finish();
        if (!block || _done)
            return false;
        ++_next_block;
        _frame = block->begin(_shard);
        _block_end = block->end(_shard);
        _block_position = _pass_position + block->position;
        _ending_pass_length = block->pass_length;
        _due_ns = _pacer.due_ns(_block_position); // at the earliest, while no frame is known
    }
    _due_ns = _pacer.due_ns(_block_position + _frame->position);
    return true;
}

void Timetable::end_warm_up() {
    _warming_up = false;
    _warm_up_frames = _taken;
    _phase_end_ns = _plan.duration_ns ? _plan.warm_up_ns + _plan.duration_ns : UINT64_MAX;
}

void Timetable::finish() {
    _done = true;
    _trace.release(_shard);
}

bool Timetable::set_rate(uint64_t now_ns, const Rate &rate) {
    set_time(now_ns);
    if (_done || (_frame == _block_end && !enter_block()))
        return _done;
    const uint64_t position = _block_position + _frame->position;
    _pacer.set_rate(rate, _trace.totals(), _polled_ns, position);
    _paced = rate.unit != Rate::Unit::flat_out;
    _due_ns = _pacer.due_ns(position);

    _taken_at_other_rates = _taken;
    _counts.rate = rate;
    _counts.rate_set_ns = _counts.last_due_ns = _counts.last_sent_ns = _due_ns;
    _counts.without_trace_ns = _counts.without_buffers_ns = 0;
    return true;
}

ReplayCounts Timetable::counts() const {
    ReplayCounts counts = _counts;
    counts.sent = _taken;
    counts.scheduled = _taken - _taken_at_other_rates;
    counts.own_requested_pps = counts.per_second(counts.last_due_ns);
    return counts;
}

} // namespace nearslice
