// Puts the free mbufs of a pool that is not in use back in the order of their addresses.
//
// A new pool gives its mbufs in that order, which lets the processor prefetch them. Each turn that
// a pool has in a trial mixes some of them up, so without sorting, trials would slow every layout
// down.
#pragma once

#include "pool/mbuf_pool.hh"

namespace nearslice {

class PoolSorter {
public:
    /// Each use of `pool` takes up to `mbufs_per_use` from the front of its ring.
    PoolSorter(rte_mempool *pool, size_t mbufs_per_use);

    /// Takes a short step towards having enough mbufs in order for one more use. Returns true once
    /// there are, and counts that use. Until then nothing may allocate from the pool.
    bool prepare();

private:
    void gather();
    void put_back();

    static constexpr unsigned mbufs_per_step = 256;

    rte_mempool *_pool;
    size_t _mbufs_per_use;
    uintptr_t _lowest; ///< no mbuf starts below this, wherever it moves
    std::vector<void *> _by_address;
    std::optional<size_t> _next_to_put; ///< none while it gathers
    size_t _in_order;                   ///< at the front of the ring
};

} // namespace nearslice
