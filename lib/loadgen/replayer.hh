// Sends one core's shard of a trace: it writes the frames that are due, and stamps them.
//
// A frame that is late goes out as soon as it can, and its stamp says how late. A two-way replay is
// left to a Dialogue, so that a one-way replay pays one test for each burst and no more.
#pragma once

#include "loadgen/dialogue.hh"
#include "loadgen/stamp.hh"
#include "loadgen/timetable.hh"

#include <array>
#include <memory>

namespace nearslice {

class Replayer {
public:
    static constexpr unsigned max_burst = Dialogue::max_burst;

    /// `trace` must outlive the replayer.
    explicit Replayer(ReplayTrace &trace, unsigned shard = 0);
    Replayer(const Replayer &) = delete;
    Replayer &operator=(const Replayer &) = delete;

    /// Copies up to `max_count` of the frames that are due, each into `buffer_for(bytes)`, and
    /// returns how many. A buffer has room for the frame and for at least a cache line. The first
    /// call starts the schedule.
    template <typename BufferFor>
    unsigned write(uint64_t now_ns, unsigned max_count, BufferFor buffer_for);

    /// Does the same for a one-way replay, but `bytes_of(DueFrame)` returns a buffer that already
    /// holds the frame, except perhaps where its stamp goes.
    template <typename BytesOf>
    unsigned place(uint64_t now_ns, unsigned max_count, BytesOf bytes_of);

    /// Stamps the frames of the last write() or place(). Call it last before sending them, so that
    /// the time spent copying is not counted as latency. The machine's clock, which stamps show, is
    /// `paused_ns` ahead of the replay's.
    void stamp(uint64_t now_ns, uint64_t paused_ns = 0);

    /// See Timetable::set_rate().
    bool set_rate(uint64_t now_ns, const Rate &rate) { return _timetable.set_rate(now_ns, rate); }

    /// Returns what to give to Meter::report_to(), without which a two-way replay sends no replies.
    Returns *returns() const { return _dialogue ? &_dialogue->returns() : nullptr; }

    bool warming_up() const { return _timetable.warming_up(); }
    bool done() const { return _timetable.done() && !(_dialogue && _dialogue->holds_packets()); }
    ReplayCounts counts() const;

private:
    struct Unstamped {
        uint8_t *at;
        uint64_t due_ns;
        uint64_t replaced_sum;
    };

    Timetable _timetable;
    std::unique_ptr<Dialogue> _dialogue;
    const unsigned _stream;
    unsigned _waiting = 0;
    uint64_t _bytes = 0;
    uint64_t _timed = 0;
    uint64_t _untimed = 0;
    std::array<Unstamped, max_burst> _unstamped{};
};

template <typename BufferFor>
[[gnu::always_inline]] inline unsigned Replayer::write(uint64_t now_ns, unsigned max_count,
                                                       BufferFor buffer_for) {
    if (__builtin_expect(_dialogue != nullptr, 0))
        return _dialogue->write(now_ns, std::min(max_count, max_burst), buffer_for);
    return place(
        now_ns, max_count, [&](const DueFrame &frame) __attribute__((always_inline)) {
            uint8_t *buffer = buffer_for(frame.stored->bytes);
            frame.stored->copy_to(buffer);
            if (frame.fresh_pass)
                shift_flow_port(buffer, frame.stored->bytes, frame.fresh_pass);
            return buffer;
        });
}

template <typename BytesOf>
[[gnu::always_inline]] inline unsigned Replayer::place(uint64_t now_ns, unsigned max_count,
                                                       BytesOf bytes_of) {
    uint64_t total_bytes = 0;
    unsigned waiting = 0;
    const auto take = [&](const DueFrame &frame) __attribute__((always_inline)) {
        uint8_t *buffer = bytes_of(frame);
        const StoredFrame &stored = *frame.stored;
        _unstamped[waiting] = {buffer + stored.stamp_at, frame.due_ns, stored.replaced_sum};
        waiting += stored.stamp_at != 0;
        total_bytes += stored.bytes;
    };
    const unsigned count = _timetable.take_due(now_ns, std::min(max_count, max_burst), take);
    _bytes += total_bytes;
    _untimed += count - waiting;
    _waiting = waiting;
    return count;
}

[[gnu::always_inline]] inline void Replayer::stamp(uint64_t now_ns, uint64_t paused_ns) {
    if (__builtin_expect(_dialogue != nullptr, 0))
        return _dialogue->stamp(now_ns, paused_ns);
    _timetable.note_departure(now_ns);
    const uint64_t sent_ns = _timetable.since_start_ns(now_ns);
    const unsigned stream = warming_up() ? Stamp::warm_up_stream : _stream;
    const uint64_t paced_mask = _timetable.paced() ? UINT64_MAX : 0;
    const unsigned waiting = std::exchange(_waiting, 0);
    const uint32_t sequence = _timed;
    for (unsigned i = 0; i < waiting; ++i) {
        const Unstamped frame = _unstamped[i];
        store(frame.at, Stamp::make(stream, sequence + i, now_ns + paused_ns,
                                    (sent_ns - frame.due_ns) & paced_mask, frame.replaced_sum));
    }
    if (!warming_up())
        _timed += waiting;
}

} // namespace nearslice
