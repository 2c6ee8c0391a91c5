// A queue of the TCP flags of replies that other cores have translated for one core's flows.
#pragma once

#include "base/cpu.hh"
#include "base/locks.hh"
#include "flow/flow_state.hh"

namespace nearslice {

template <typename Key>
class alignas(line_bytes) Mailbox {
public:
    /// Half of the room is kept for flags that change a state. If there is none the flags are
    /// lost, and the flow then lasts until its longer timeout.
    void post(const Key &flow_key, uint8_t tcp_flags, uint32_t now) {
        const std::lock_guard hold(_lock);
        const unsigned count = _count.load(std::memory_order_relaxed);
        if (count >= (tcp_flags & state_flags ? _messages.size() : _messages.size() / 2))
            return;
        _messages[count] = {flow_key, tcp_flags, now};
        _count.store(count + 1, std::memory_order_relaxed);
        if (tcp_flags & (tcp_syn | tcp_rst))
            _unsettled.store(true, std::memory_order_relaxed);
    }

    /// Returns whether a reply would change `flow`, or might once the earlier messages have been
    /// read.
    template <typename Flow>
    bool wants(const Flow &flow, uint8_t tcp_flags, uint32_t now) const {
        return tcp_flags & state_flags || flow.seen != now || !is_stable(flow.state) ||
               _unsettled.load(std::memory_order_relaxed);
    }

    bool empty() const { return _count.load(std::memory_order_relaxed) == 0; }

    template <typename Take>
    void drain(Take take) {
        const std::lock_guard hold(_lock);
        for (unsigned i = 0, count = _count.exchange(0, std::memory_order_relaxed); i < count; ++i)
            take(_messages[i].flow_key, _messages[i].tcp_flags, _messages[i].second);
        _unsettled.store(false, std::memory_order_relaxed);
    }

private:
    struct Message {
        Key flow_key;
        uint8_t tcp_flags;
        uint32_t second; ///< when the reply passed
    };

    static constexpr uint8_t state_flags = tcp_syn | tcp_fin | tcp_rst;

    SpinLock _lock;
    std::atomic<bool> _unsettled{false};
    std::atomic<unsigned> _count{0};
    std::array<Message, 4096> _messages;
};

} // namespace nearslice
