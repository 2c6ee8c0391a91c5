// Queues on which cores pass packets to their owners.
#pragma once

#include "flow/flow_engine.hh"

#include <atomic>
#include <functional>
#include <memory>

struct rte_ring;

namespace nearslice {

/// A ring for each core and direction, which needs no running DPDK. A core that has received
/// nothing for a while may stop polling, and is woken by the next sender.
class Handover {
public:
    /// The capacity of each ring.
    static constexpr unsigned capacity = 1024;

    Handover(unsigned cores, std::function<void(unsigned core)> wake);

    /// Queues the packets whose verdict is `handover`, and changes that to `consumed` or
    /// `handover_full`. Returns how many were queued.
    unsigned send(Direction direction, Burst &burst);

    /// Returns how many handles it has written, in the order in which each core sent them.
    unsigned receive(unsigned core, Direction direction, Burst::Column<void *> &handles);

    /// Call it after each round of receiving. If it returns false, the core may stop until it is
    /// woken.
    bool keep_polling(unsigned core, bool received);

    /// Returns a ticket for the requests that have been sent to `core` so far.
    uint32_t ticket(unsigned core) const;

    /// Returns whether `core` has sent on all the requests that a ticket stands for.
    bool has_served(unsigned core, uint32_t ticket) const;

    /// Takes over the packets that are queued in one that has stopped, if it has as many cores.
    void take_queued(Handover &old);

    size_t queued() const;

private:
    struct alignas(line_bytes) Inbox {
        std::array<std::unique_ptr<rte_ring, void (*)(void *)>, 2> rings;
        std::atomic<bool> asleep{true};
        alignas(line_bytes) unsigned empty_polls = 0;
        alignas(line_bytes) std::atomic<uint32_t> served{0};

        Inbox();
    };

    std::vector<Inbox> _inboxes;
    std::function<void(unsigned)> _wake;
};

} // namespace nearslice
