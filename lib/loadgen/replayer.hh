// Sends one core's shard of a trace: it decides which frames are due, writes them and stamps them.
//
// A shard has whole flows, and all shards keep one schedule that is counted from the start. No
// frame is sent early or skipped. One that is late goes out as soon as it can, and its stamp says
// how late.
#pragma once

#include "loadgen/pacer.hh"
#include "loadgen/replay_counts.hh"
#include "loadgen/replay_trace.hh"
#include "loadgen/stamp.hh"

#include <array>
#include <cstdint>
#include <utility>

namespace nearslice {

/// Moves the higher of a TCP or UDP frame's ports, which is usually the client's, by a step for
/// each `pass` after the first. Addresses stay, so routes still match, and the two directions stay
/// a pair. The checksum is updated. A port comes round again after 64,512 passes.
void shift_flow_port(uint8_t *frame, unsigned bytes, uint64_t pass);

class Replayer {
public:
    static constexpr unsigned max_burst = 32;

    /// `trace` must outlive the replayer.
    explicit Replayer(ReplayTrace &trace, unsigned shard = 0);

    /// Copies up to `max_count` of the frames that are due, each into `buffer_for(bytes)`, and
    /// returns how many. A buffer has room for the frame and for at least a cache line. The first
    /// call starts the schedule.
    template <typename BufferFor>
    unsigned write(uint64_t now_ns, unsigned max_count, BufferFor buffer_for);

    /// Stamps the frames of the last write(). Call it last before sending them, so that the time
    /// spent copying is not counted as latency. The machine's clock, which stamps show, is
    /// `paused_ns` ahead of the replay's.
    void stamp(uint64_t now_ns, uint64_t paused_ns = 0);

    bool warming_up() const { return _warming_up; }
    bool done() const { return _done; }
    ReplayCounts counts() const;

private:
    struct Unstamped {
        uint8_t *at;
        uint64_t due_ns;
        uint64_t replaced_sum;
    };

    template <typename BufferFor>
    unsigned write_from_block(unsigned max_count, BufferFor &buffer_for);
    void set_time(uint64_t now_ns);
    unsigned sendable(unsigned max_count, bool starts_burst);
    bool time_has_run_out();
    bool enter_block();
    void end_warm_up();
    void finish();

    ReplayTrace &_trace;
    const ReplayPlan _plan;
    const unsigned _shard;
    const bool _paced;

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

    ReplayCounts _counts;
    uint64_t _first_due_ns = 0; ///< of the last write()
    unsigned _waiting = 0;
    std::array<Unstamped, max_burst> _unstamped{};
    Pacer _pacer;
};

template <typename BufferFor>
[[gnu::always_inline]] inline unsigned Replayer::write(uint64_t now_ns, unsigned max_count,
                                                       BufferFor buffer_for) {
    set_time(now_ns);
    max_count = std::min(max_count, max_burst);
    unsigned count = 0;
    while (const unsigned allowed = sendable(max_count - count, count == 0)) {
        if (count == 0)
            _first_due_ns = _due_ns;
        count += write_from_block(allowed, buffer_for);
        if (count == max_count || _frame != _block_end)
            break;
    }
    return count;
}

template <typename BufferFor>
[[gnu::always_inline]] inline unsigned Replayer::write_from_block(unsigned max_count,
                                                                  BufferFor &buffer_for) {
    // The compiler takes any member to be changed by a write to a buffer, so the loop uses copies.
    const uint64_t latest_ns = std::min(_polled_ns, _phase_end_ns - 1);
    const uint64_t fresh_pass = _plan.fresh_flows ? _pass : 0;
    const StoredFrame *const end = _block_end;
    const StoredFrame *frame = _frame;
    const bool paced = _paced;
    uint64_t due_ns = _due_ns;
    uint64_t last_due_ns = 0;
    uint64_t total_bytes = 0;
    unsigned count = 0;
    unsigned waiting = _waiting;
    do {
        const StoredFrame stored = *frame;
        uint8_t *buffer = buffer_for(stored.bytes);
        if (stored.stored_bytes <= line_bytes)
            std::memcpy(buffer, frame->data(), line_bytes);
        else
            std::memcpy(buffer, frame->data(), stored.stored_bytes);
        if (stored.bytes > stored.stored_bytes)
            std::memset(buffer + stored.stored_bytes, 0, stored.bytes - stored.stored_bytes);
        if (fresh_pass)
            shift_flow_port(buffer, stored.bytes, fresh_pass);
        _unstamped[waiting] = {buffer + stored.stamp_at, due_ns, stored.replaced_sum};
        waiting += stored.stamp_at != 0;
        total_bytes += stored.bytes;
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
    _counts.sent += count;
    _counts.bytes += total_bytes;
    _counts.untimed += count - (waiting - _waiting);
    _waiting = waiting;
    _counts.last_due_ns = last_due_ns;
    return count;
}

[[gnu::always_inline]] inline void Replayer::set_time(uint64_t now_ns) {
    if (_start_ns == 0)
        _start_ns = _trace.start_ns(now_ns);
    const uint64_t elapsed_ns = std::max(now_ns, _start_ns) - _start_ns;
    _poll_gap_ns = elapsed_ns - std::exchange(_polled_ns, elapsed_ns);
}

/// Returns how many frames may be written now, at most. That is 0 unless `_frame` is due.
[[gnu::always_inline]] inline unsigned Replayer::sendable(unsigned max_count, bool starts_burst) {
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

[[gnu::always_inline]] inline void Replayer::stamp(uint64_t now_ns, uint64_t paused_ns) {
    const uint64_t sent_ns = _counts.last_sent_ns = std::max(now_ns, _start_ns) - _start_ns;
    const unsigned stream = _warming_up ? Stamp::warm_up_stream : _plan.first_stream + _shard;
    const uint64_t paced_mask = _paced ? UINT64_MAX : 0;
    const unsigned waiting = std::exchange(_waiting, 0);
    const uint32_t sequence = _counts.timed;
    for (unsigned i = 0; i < waiting; ++i) {
        const Unstamped frame = _unstamped[i];
        store(frame.at, Stamp::make(stream, sequence + i, now_ns + paused_ns,
                                    (sent_ns - frame.due_ns) & paced_mask, frame.replaced_sum));
    }
    if (!_warming_up) {
        _counts.timed += waiting;
        _counts.max_lag_ns = std::max(_counts.max_lag_ns, (sent_ns - _first_due_ns) & paced_mask);
    }
}

} // namespace nearslice
