// A DPDK mbuf pool whose objects lie at addresses of our choosing. Each mbuf is stock: the same
// headroom, private area and buf_addr as rte_pktmbuf_pool_create() gives it.
#pragma once

#include "pool/dpdk_memory.hh"
#include "pool/layout.hh"

#include <memory>
#include <rte_mbuf.h>
#include <vector>

namespace nearslice {

/// The arguments of rte_pktmbuf_pool_create(), with FastClick's defaults.
struct MbufFormat {
    uint16_t data_room = RTE_MBUF_DEFAULT_BUF_SIZE;
    uint16_t private_bytes = 0;
    unsigned cache_mbufs = 256;

    unsigned element_bytes() const { return sizeof(rte_mbuf) + private_bytes + data_room; }

    /// Returns where a device puts a frame in `mbuf`, without reading it.
    const char *frame_of(const rte_mbuf *mbuf) const {
        return reinterpret_cast<const char *>(mbuf + 1) + private_bytes + RTE_PKTMBUF_HEADROOM;
    }

    /// Returns the space that one mbuf takes, with byte `packet_offset` of its packet as the hot
    /// one.
    ObjectShape shape(unsigned packet_offset) const;
};

struct FreeMempool {
    void operator()(rte_mempool *pool) const { rte_mempool_free(pool); }
};
using MbufPool = std::unique_ptr<rte_mempool, FreeMempool>;

/// Returns how many of a pool's free mbufs are in its ring, and not in a core's cache.
inline size_t ring_count(const rte_mempool *pool) {
    return rte_mempool_get_ops(pool->ops_index)->get_count(pool);
}

/// Makes a pool that has neither a driver nor mbufs yet.
MbufPool make_empty_pool(const std::string &name, const MbufFormat &format, unsigned mbufs,
                         int socket, unsigned flags = 0);

/// Makes a pool with an mbuf at each of `offsets` into `arena`, which must outlive the pool. It has
/// room for `capacity` mbufs, so others than its own may be freed into it.
MbufPool make_pool_at(const std::string &name, const MbufFormat &format, size_t capacity,
                      const Arena &arena, const std::vector<size_t> &offsets, int socket);

/// Lets this process free a pool that an ended secondary process made, whose callbacks point into
/// that process.
void adopt_pool(rte_mempool *pool);

/// Makes a pool that DPDK lays out itself, as densely as it does on huge pages. Without them,
/// rte_pktmbuf_pool_create() would give each mbuf a page, and all headers the same cache sets.
MbufPool make_dpdk_pool(const MbufFormat &format, unsigned mbufs, int socket);

// Pools whose owner has gone, as after a hot-swap, and whose mbufs may still be in a queue or a
// device. Each is kept until all its mbufs are back. One thread at a time may call these.

/// Keeps `owner`, whose destruction frees `pools`. Nothing may allocate from them any more.
void retire_pools(std::shared_ptr<void> owner, std::vector<rte_mempool *> pools);
/// Retires one pool that owns its memory. It may be null.
void retire_pool(MbufPool pool);

/// Frees those that are no longer in use. Call it before making another pool.
void free_retired_pools();

} // namespace nearslice
