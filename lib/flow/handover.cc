#include "flow/handover.hh"

#include <rte_ring.h>

namespace nearslice {
namespace {

std::unique_ptr<rte_ring, void (*)(void *)> make_ring() {
    void *memory = aligned_alloc(
        alignof(rte_ring), round_up(rte_ring_get_memsize(Handover::capacity), alignof(rte_ring)));
    if (!memory)
        throw std::bad_alloc();
    rte_ring_init(static_cast<rte_ring *>(memory), "handover", Handover::capacity, RING_F_SC_DEQ);
    return {static_cast<rte_ring *>(memory), free};
}

} // namespace

Handover::Inbox::Inbox() : rings{make_ring(), make_ring()} {}

Handover::Handover(unsigned cores, std::function<void(unsigned)> wake)
    : _inboxes(cores), _wake(std::move(wake)) {}

unsigned Handover::send(Direction direction, Burst &burst) {
    unsigned taken = 0;
    for (unsigned first = 0; first < burst.size; ++first) {
        if (burst.verdict[first] != Verdict::handover)
            continue;
        const unsigned owner = burst.owner[first];
        Burst::Column<void *> handles;
        Burst::Column<uint8_t> positions;
        unsigned count = 0;
        for (unsigned i = first; i < burst.size; ++i) { // without a branch: owners are a toss-up
            handles[count] = burst.handle[i];
            positions[count] = i;
            count +=
                unsigned{burst.verdict[i] == Verdict::handover} & unsigned{burst.owner[i] == owner};
        }

        Inbox &inbox = _inboxes[owner];
        const unsigned sent =
            rte_ring_mp_enqueue_burst(inbox.rings[direction].get(), handles.data(), count, nullptr);
        for (unsigned i = 0; i < count; ++i)
            burst.set_verdict(positions[i], i < sent ? Verdict::consumed : Verdict::handover_full);
        taken += sent;
        std::atomic_thread_fence(std::memory_order_seq_cst); // pairs with the one in keep_polling()
        if (inbox.asleep.load(std::memory_order_relaxed) && inbox.asleep.exchange(false))
            _wake(owner);
    }
    return taken;
}

unsigned Handover::receive(unsigned core, Direction direction, Burst::Column<void *> &handles) {
    return rte_ring_sc_dequeue_burst(_inboxes[core].rings[direction].get(), handles.data(),
                                     handles.size(), nullptr);
}

bool Handover::keep_polling(unsigned core, bool received) {
    constexpr unsigned idle_limit = 100'000; // waking a thread costs its sender a system call
    Inbox &inbox = _inboxes[core];
    if (received)
        inbox.served.store(inbox.rings[requests]->cons.tail, std::memory_order_release);
    inbox.empty_polls = received ? 0 : inbox.empty_polls + 1;
    if (inbox.empty_polls < idle_limit && !inbox.asleep.load(std::memory_order_relaxed))
        return true;
    inbox.asleep = true;
    std::atomic_thread_fence(std::memory_order_seq_cst);
    return !rte_ring_empty(inbox.rings[requests].get()) ||
           !rte_ring_empty(inbox.rings[replies].get());
}

uint32_t Handover::ticket(unsigned core) const {
    return _inboxes[core].rings[requests]->prod.tail;
}

/// The numbers wrap. One that has not been served is ahead by no more than the ring and a burst.
bool Handover::has_served(unsigned core, uint32_t ticket) const {
    const uint32_t ahead = ticket - _inboxes[core].served.load(std::memory_order_acquire);
    return ahead == 0 || ahead > capacity + Burst::capacity;
}

void Handover::take_queued(Handover &old) {
    if (old._inboxes.size() != _inboxes.size())
        return;
    for (size_t core = 0; core < _inboxes.size(); ++core) {
        _inboxes[core].rings.swap(old._inboxes[core].rings);
        _inboxes[core].served = old._inboxes[core].served.load();
    }
}

size_t Handover::queued() const {
    size_t total = 0;
    for (const Inbox &inbox : _inboxes)
        total += rte_ring_count(inbox.rings[requests].get()) +
                 rte_ring_count(inbox.rings[replies].get());
    return total;
}

} // namespace nearslice
