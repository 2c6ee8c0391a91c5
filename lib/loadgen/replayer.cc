#include "loadgen/replayer.hh"

#include "base/clock.hh"
#include "loadgen/stamp.hh"

namespace nearslice {
namespace {

using Unit = Rate::Unit;

double ns_per_unit(Rate rate) {
    switch (rate.unit) {
    case Unit::packets_per_second:
        return ns_per_second / rate.value;
    case Unit::bits_per_second:
        return 8 * ns_per_second / rate.value;
    case Unit::times_capture:
        return 1 / rate.value;
    case Unit::flat_out:
        break;
    }
    return 0;
}

/// From the first frame of one pass to that of the next: the capture's span and one mean gap.
uint64_t capture_cycle_ns(const ReplayTrace &trace) {
    const uint64_t span_ns = trace.frames().back().time_ns;
    return span_ns +
           std::max<uint64_t>(span_ns / std::max<size_t>(trace.frames().size() - 1, 1), 1);
}

} // namespace

double pass_ns(const ReplayTrace &trace, Rate rate) {
    const uint64_t units = rate.unit == Unit::times_capture     ? capture_cycle_ns(trace)
                           : rate.unit == Unit::bits_per_second ? trace.total_bytes()
                                                                : trace.frames().size();
    return static_cast<double>(units) * ns_per_unit(rate);
}

Replayer::Replayer(const ReplayTrace &trace, const ReplayPlan &plan)
    : _trace(trace), _plan(plan), _ns_per_unit(ns_per_unit(plan.rate)), _cut_off_ns(UINT64_MAX) {
    // A paced replay ends by its schedule, so that it always sends the same frames. One that has
    // fallen hopelessly behind ends by the clock.
    constexpr uint64_t grace_ns = 100'000'000;
    if (plan.duration_ns)
        _cut_off_ns = plan.duration_ns + (plan.rate.unit == Unit::flat_out ? 0 : grace_ns);
}

void Replayer::start(uint64_t now_ns) {
    _started = true;
    _start_ns = now_ns;
}

unsigned Replayer::write(uint8_t *buffer) {
    const ReplayTrace::Frame &frame = _trace.frames()[_next];
    std::memcpy(buffer, _trace.data(frame), frame.stored_bytes);
    if (frame.bytes > frame.stored_bytes)
        std::memset(buffer + frame.stored_bytes, 0, frame.bytes - frame.stored_bytes);
    if (frame.stamp_at)
        _unstamped[_waiting++] = {buffer + frame.stamp_at, _due_ns, static_cast<uint32_t>(_sent),
                                  frame.replaced_sum};
    ++_sent;
    _bytes += frame.bytes;
    _last_due_ns = _due_ns;
    advance();
    return frame.bytes;
}

void Replayer::advance() {
    if (++_next == _trace.frames().size()) {
        _next = 0;
        _done = ++_passes == _plan.loops;
    }
    const ReplayTrace::Frame &frame = _trace.frames()[_next];
    __builtin_prefetch(_trace.data(frame));

    uint64_t units = _sent;
    if (_plan.rate.unit == Unit::bits_per_second)
        units = _bytes;
    else if (_plan.rate.unit == Unit::times_capture)
        units = _passes * capture_cycle_ns(_trace) + frame.time_ns;
    constexpr double never_ns = 0x1p62;
    _due_ns =
        static_cast<uint64_t>(std::min(static_cast<double>(units) * _ns_per_unit + 0.5, never_ns));
    _done |= _plan.duration_ns && _due_ns >= _plan.duration_ns;
}

void Replayer::stamp(uint64_t now_ns) {
    _last_sent_ns = now_ns - _start_ns;
    const bool paced = _plan.rate.unit != Unit::flat_out;
    for (unsigned i = 0; i < _waiting; ++i) {
        const Unstamped &frame = _unstamped[i];
        store(frame.at, Stamp::make(frame.sequence, now_ns,
                                    paced ? _last_sent_ns - frame.due_ns : 0, frame.replaced_sum));
    }
    _waiting = 0;
}

ReplayCounts Replayer::counts() const {
    const auto per_second = [&](uint64_t span_ns) {
        return span_ns && _sent > 1
                   ? static_cast<double>(_sent - 1) * ns_per_second / static_cast<double>(span_ns)
                   : 0;
    };
    return {_sent, _bytes, per_second(_last_due_ns), per_second(_last_sent_ns)};
}

} // namespace nearslice
