// A queue of the TCP flags and times of packets that other cores have translated for one core's
// flows. Only a flow's own core changes it, when it reads the queue.
#pragma once

#include "base/cpu.hh"
#include "base/locks.hh"
#include "flow/flow_engine.hh"
#include "flow/flow_state.hh"

namespace nearslice {

template <typename Key>
class alignas(line_bytes) Mailbox {
public:
    struct Message {
        Key flow_key;
        Direction direction;
        uint8_t tcp_flags;
        uint32_t second; ///< when the packet passed
    };

    /// Half of the room is kept for flags that change a state. If there is none the flags are
    /// lost, and the flow then lasts until its longer timeout.
    [[gnu::noinline]] void post(const Message &message) {
        const std::lock_guard hold(_lock);
        const unsigned count = _count.load(std::memory_order_relaxed);
        if (count >= (message.tcp_flags & state_flags ? _messages.size() : _messages.size() / 2))
            return;
        _messages[count] = message;
        _count.store(count + 1, std::memory_order_relaxed);
        if (message.tcp_flags & (tcp_syn | tcp_rst))
            _unsettled.store(true, std::memory_order_relaxed);
    }

    /// Posts the message if it would change a flow that has this `state` and was last `seen` then,
    /// or might once the earlier messages have been read.
    void offer(const Message &message, FlowState state, uint32_t seen) {
        if (message.tcp_flags & state_flags || seen != message.second || !is_stable(state) ||
            is_unsettled())
            post(message);
    }

    /// Returns whether messages are piling up. Until they do, a few bursts more are not lost.
    bool is_crowded() const {
        return _count.load(std::memory_order_relaxed) > _messages.size() / 4;
    }
    bool is_empty() const { return _count.load(std::memory_order_relaxed) == 0; }

    /// Returns whether a message that waits may leave its flow in a state that is not stable.
    bool is_unsettled() const { return _unsettled.load(std::memory_order_relaxed); }

    /// Calls `take(message)` for each that waits.
    template <typename Take>
    [[gnu::always_inline]] void read(Take take) {
        if (__builtin_expect(!is_empty(), 0))
            drain(take);
    }

private:
    static constexpr uint8_t state_flags = tcp_syn | tcp_fin | tcp_rst;

    template <typename Take>
    [[gnu::noinline]] void drain(Take take) {
        const std::lock_guard hold(_lock);
        std::for_each_n(_messages.begin(), _count.exchange(0, std::memory_order_relaxed), take);
        _unsettled.store(false, std::memory_order_relaxed);
    }

    SpinLock _lock;
    std::atomic<bool> _unsettled{false};
    std::atomic<unsigned> _count{0};
    std::array<Message, 4096> _messages;
};

} // namespace nearslice
