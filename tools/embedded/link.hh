// One direction between two cores.
#pragma once

#include "memory/arena.hh"

#include <memory>
#include <rte_mbuf.h>
#include <rte_ring.h>

namespace nearslice {

class Link {
public:
    /// What a ring device and ToDPDKDevice's own queue hold together.
    static constexpr unsigned capacity = 2048;

    Link()
        : _ring(rte_ring_create(unique_dpdk_name().c_str(), capacity, SOCKET_ID_ANY,
                                RING_F_SP_ENQ | RING_F_SC_DEQ),
                rte_ring_free) {
        if (!_ring)
            throw_out_of_dpdk_memory(capacity * sizeof(void *), "a ring", SOCKET_ID_ANY);
    }

    /// Frees what does not fit, and adds it to `dropped`.
    void send(rte_mbuf **mbufs, unsigned count, uint64_t &dropped) {
        const unsigned sent = rte_ring_sp_enqueue_burst(
            _ring.get(), reinterpret_cast<void **>(mbufs), count, nullptr);
        if (sent < count) {
            rte_pktmbuf_free_bulk(mbufs + sent, count - sent);
            dropped += count - sent;
        }
    }

    unsigned receive(rte_mbuf **mbufs, unsigned most) {
        return rte_ring_sc_dequeue_burst(_ring.get(), reinterpret_cast<void **>(mbufs), most,
                                         nullptr);
    }

private:
    std::unique_ptr<rte_ring, void (*)(rte_ring *)> _ring;
};

} // namespace nearslice
