// A port's receive queues, which any thread of a secondary process may poll.
//
// A secondary maps a memif peer's memory when it first finds the link up, and unmaps it when it
// finds it down. The driver does both unlocked, also from a poll. So here no queue is polled until
// that is done, or while it is.
#pragma once

#include "base/cpu.hh"
#include "base/locks.hh"

#include <array>
#include <rte_ethdev.h>
#include <vector>

namespace nearslice {

class SharedQueues {
public:
    /// Throws InputError if there is no such port.
    explicit SharedQueues(uint16_t port);

    size_t size() const { return _queues.size(); }
    bool is_ready() const { return _ready.load(std::memory_order_relaxed); }

    /// If this is so, call check_link() every few milliseconds.
    bool needs_link_checks() const { return _is_memif; }
    void check_link();

    /// Calls `take(mbufs, count)` if there are packets, and returns whether there were. No other
    /// thread polls the queue meanwhile, so its packets keep their order.
    template <typename Take>
    bool receive(uint16_t queue, Take take) {
        std::array<rte_mbuf *, 32> mbufs;
        const std::lock_guard hold(_queues[queue].lock);
        const unsigned count =
            is_ready() ? rte_eth_rx_burst(_port, queue, mbufs.data(), mbufs.size()) : 0;
        if (count > 0)
            take(mbufs.data(), count);
        return count > 0;
    }

private:
    struct alignas(line_bytes) Queue {
        SpinLock lock;
    };

    uint16_t _port;
    bool _is_memif;
    std::atomic<bool> _ready;
    std::vector<Queue> _queues;
};

} // namespace nearslice
