#include "loadgen/meter.hh"

#include <mutex>
#include <utility>

namespace nearslice {
namespace {

void add_counts(ArrivalCounts &sum, const ArrivalCounts &more) {
    sum.received += more.received;
    sum.bytes += more.bytes;
    sum.timed += more.timed;
    sum.warm_up += more.warm_up;
    sum.foreign += more.foreign;
    sum.duplicated += more.duplicated;
    sum.reordered += more.reordered;
    sum.first_ns = std::min(sum.first_ns, more.first_ns);
    sum.last_ns = std::max(sum.last_ns, more.last_ns);
}

uint64_t excess(uint64_t amount, uint64_t over) {
    return amount - std::min(amount, over);
}

/// Returns where a frame's stamp would be, or 0 if it has no room for one. The generator lengthens
/// all but fragments, so any other short payload is foreign.
[[gnu::noinline]] unsigned find_stamp(const Meter::Frame &frame, ArrivalCounts &counts) {
    const std::optional<PayloadSpan> payload = find_payload(frame.data, frame.bytes);
    if (payload && payload->holds_stamp())
        return payload->stamp_at();
    counts.foreign += payload && !payload->fragment;
    return 0;
}

} // namespace

Meter::Meter(unsigned threads, const MeterFiles &files) : _threads(threads) {
    if (!files.capture.empty())
        _capture.emplace(files.capture);
    if (!files.samples.empty())
        _log.emplace(files.samples, files.samples_held);
}

void Meter::prepare_for(unsigned first_stream, unsigned streams) {
    for (unsigned stream = first_stream; stream < first_stream + streams; ++stream)
        if (!_streams.at(stream).window)
            _streams[stream].window.emplace();
}

void Meter::expect(unsigned first_stream, unsigned streams) {
    prepare_for(first_stream, streams);
    for (unsigned stream = first_stream; stream < first_stream + streams; ++stream)
        _expected.set(stream);
}

void Meter::report_to(Returns *returns) {
    if (returns)
        _returns.at(returns->stream()) = returns;
}

Meter::Samples Meter::receive(unsigned thread_number, const Frame *frames, unsigned count,
                              uint64_t now_ns, uint64_t paused_ns) {
    const uint64_t replay_ns = now_ns - paused_ns;
    if (replay_ns >= _second_end_ns.load(std::memory_order_acquire))
        close_seconds(replay_ns);
    ThreadState &thread = _threads[thread_number];
    const std::lock_guard hold(thread.lock);
    thread.counts.received += count;
    thread.counts.first_ns = std::min(thread.counts.first_ns, replay_ns);
    thread.counts.last_ns = replay_ns;

    const uint64_t arrived_ns = excess(replay_ns, _origin_ns);
    Samples samples;
    for (unsigned i = 0; i < count; ++i) {
        thread.counts.bytes += frames[i].bytes;
        if (std::optional<Sample> sample = read_stamp(frames[i], now_ns, thread)) {
            sample->arrived_ns = arrived_ns;
            thread.second_ns.add(sample->latency_ns);
            thread.scheduled_ns.add(sample->latency_ns + sample->lag_ns);
            samples.all[samples.count++] = *sample;
        }
    }
    thread.counts.timed += samples.count;

    track_sequence(thread, samples, now_ns);
    if (_log || _capture)
        write_to_files(frames, count, samples, replay_ns);
    return samples;
}

void Meter::write_to_files(const Frame *frames, unsigned count, const Samples &samples,
                           uint64_t replay_ns) {
    const std::lock_guard hold(_shared_lock);
    for (unsigned i = 0; _log && i < samples.count; ++i)
        _log->add(samples.all[i]);
    for (unsigned i = 0; _capture && i < count; ++i)
        _capture->write(frames[i].data, frames[i].bytes, replay_ns + _unix_offset_ns);
}

/// Counts the frames that are warm-up or plainly foreign.
[[gnu::always_inline]] inline std::optional<Sample>
Meter::read_stamp(const Frame &frame, uint64_t now_ns, ThreadState &thread) {
    ArrivalCounts &counts = thread.counts;
    const std::optional<PayloadSpan> usual = find_ipv4_payload(frame.data, frame.bytes);
    const unsigned at = __builtin_expect(usual && usual->holds_stamp(), 1)
                            ? usual->stamp_at()
                            : find_stamp(frame, counts);
    if (at == 0)
        return std::nullopt;
    const Stamp &stamp = *reinterpret_cast<const Stamp *>(frame.data + at);
    const std::optional<uint64_t> age_ns = stamp.age_ns(now_ns);
    if (!age_ns || now_ns - *age_ns < _earliest_ns ||
        (!stamp.is_warm_up() && _expected.any() && !_expected[stamp.stream()])) {
        ++counts.foreign;
        return std::nullopt;
    }
    if (__builtin_expect(stamp.leg() != Leg::one_way, 0))
        note_two_way(frame, stamp, *age_ns, thread);
    if (stamp.is_warm_up()) {
        ++counts.warm_up;
        return std::nullopt;
    }
    return Sample{0,
                  *age_ns,
                  stamp.lag_ns(),
                  stamp.sequence(),
                  static_cast<uint16_t>(frame.bytes),
                  static_cast<uint8_t>(stamp.stream()),
                  Sample::in_order};
}

[[gnu::noinline]] void Meter::note_two_way(const Frame &frame, const Stamp &stamp, uint64_t age_ns,
                                           ThreadState &thread) {
    if (!stamp.is_warm_up())
        thread.by_leg_ns[static_cast<size_t>(stamp.leg())].add(age_ns);
    Returns *returns = stamp.leg() == Leg::request ? _returns[stamp.sender()] : nullptr;
    if (!returns)
        return;
    const std::optional<FlowHeaders> headers = FlowHeaders::find(frame.data, frame.bytes);
    if (headers && headers->kind != FlowHeaders::later_fragment)
        returns->post({stamp, headers->endpoints(frame.data)});
}

/// Numbers each sample within its stream, and counts duplicated and reordered packets.
[[gnu::always_inline]] inline void Meter::track_sequence(ThreadState &thread, Samples &samples,
                                                         uint64_t now_ns) {
    Sample *const end = samples.all.data() + samples.count;
    for (Sample *sample = samples.all.data(); sample < end;) {
        const unsigned number_of_stream = sample->stream;
        Stream &stream = _streams[number_of_stream];
        uint64_t &latest = thread.latest[number_of_stream];
        const std::lock_guard hold(stream.lock);
        SequenceWindow &window = stream.window ? *stream.window : stream.window.emplace();
        for (; sample < end && sample->stream == number_of_stream; ++sample) {
            const auto [number, duplicate] =
                window.add(sample->sequence, now_ns - sample->latency_ns);
            sample->sequence = number;
            if (duplicate) {
                sample->order = Sample::duplicate;
                ++thread.counts.duplicated;
            } else if (number < latest) {
                sample->order = Sample::reordered;
                ++thread.counts.reordered;
            } else {
                latest = number;
            }
        }
    }
}

/// The first thread to see a new second closes the old one for all.
[[gnu::noinline]] void Meter::close_seconds(uint64_t now_ns) {
    const std::lock_guard hold(_series_lock);
    if (_second_end_ns == 0) {
        _origin_ns = now_ns;
        _second_end_ns = now_ns + ns_per_second;
    }
    if (now_ns < _second_end_ns)
        return;

    const ArrivalCounts so_far = counts();
    for (ThreadState &thread : _threads) {
        const std::lock_guard hold_thread(thread.lock);
        _closing_ns += thread.second_ns;
        thread.second_ns.clear();
    }
    _series.push_back(second_of(so_far, _closing_ns));
    _closed = so_far;
    _closed_ns += _closing_ns;
    _closing_ns.clear();
    _series.resize((now_ns - _origin_ns) / ns_per_second, {0, 0, so_far.lost});
    _second_end_ns = _origin_ns + (_series.size() + 1) * ns_per_second;
}

SecondStats Meter::second_of(const ArrivalCounts &counts, const Histogram &latency_ns) const {
    const SecondStats second = {counts.received - _closed.received, counts.bytes - _closed.bytes,
                                counts.lost};
    if (latency_ns.count() == 0)
        return second;
    return {
        second.received,  second.bytes,      second.missing,           latency_ns.count(),
        latency_ns.min(), latency_ns.mean(), latency_ns.quantile(0.5), latency_ns.quantile(0.99),
        latency_ns.max()};
}

ArrivalCounts Meter::counts(const std::optional<ReplayCounts> &sent) const {
    ArrivalCounts sum;
    for (const ThreadState &thread : _threads) {
        const std::lock_guard hold(thread.lock);
        add_counts(sum, thread.counts);
    }
    const std::lock_guard hold(_shared_lock);
    if (sent) {
        const uint64_t first_copies = sum.timed - sum.duplicated + _forgotten.first_copies;
        sum.lost = excess(sent->timed, first_copies + _forgotten.missing);
        sum.foreign +=
            excess(sum.unstamped() - sum.foreign, excess(sent->untimed, _forgotten.untimed));
    } else {
        sum.lost = excess(missing(), _forgotten.missing);
    }
    return sum;
}

uint64_t Meter::missing() const {
    uint64_t sum = 0;
    for (const Stream &stream : _streams) {
        const std::lock_guard hold(stream.lock);
        sum += stream.window ? stream.window->missing() : 0;
    }
    return sum;
}

Measurements Meter::measurements(const std::optional<ReplayCounts> &sent) const {
    Measurements found;
    const std::lock_guard hold(_series_lock);
    static_cast<ArrivalCounts &>(found) = counts(sent);
    for (const ThreadState &thread : _threads) {
        const std::lock_guard hold_thread(thread.lock);
        found.latency_ns += thread.second_ns;
        found.scheduled_latency_ns += thread.scheduled_ns;
        for (size_t leg = 0; leg < thread.by_leg_ns.size(); ++leg)
            found.latency_by_leg_ns[leg] += thread.by_leg_ns[leg];
    }
    found.series.assign(_series.begin(), _series.end());
    if (found.received > _closed.received)
        found.series.push_back(second_of(counts(), found.latency_ns));
    found.latency_ns += _closed_ns;
    found.sample_log_pauses = _log ? _log->pauses() : 0;
    return found;
}

void Meter::reset() {
    const std::lock_guard hold(_series_lock);
    for (ThreadState &thread : _threads) {
        const std::lock_guard hold_thread(thread.lock);
        const ArrivalCounts before = std::exchange(thread.counts, {});
        thread.second_ns.clear();
        thread.scheduled_ns.clear();
        for (Histogram &leg_ns : thread.by_leg_ns)
            leg_ns.clear();

        const std::lock_guard hold_shared(_shared_lock);
        _forgotten.first_copies += before.timed - before.duplicated;
        _forgotten.untimed += before.unstamped() - before.foreign;
        _forgotten.missing = missing();
    }
    _series.clear();
    _closed = {};
    _closed_ns.clear();
    _second_end_ns = 0;
}

void Meter::finish() {
    if (_capture)
        _capture->finish();
    if (_log)
        _log->finish();
}

} // namespace nearslice
