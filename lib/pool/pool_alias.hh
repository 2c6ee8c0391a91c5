// A pool that has no mbufs of its own, and gives those of one of several others.
//
// A receive queue keeps its pool until the port stops. Given an alias, it can change layouts while
// it runs. The alias shares the ring and the caches of the pool that it points at, so allocating is
// DPDK's stock code at its usual cost, and each mbuf is freed straight into its own pool.
#pragma once

#include "pool/mbuf_pool.hh"

namespace nearslice {

class PoolAlias {
public:
    /// The `pools` have one format and size, and outlive the alias. It points at the first.
    explicit PoolAlias(const std::vector<rte_mempool *> &pools);
    ~PoolAlias();
    PoolAlias(const PoolAlias &) = delete;
    PoolAlias &operator=(const PoolAlias &) = delete;

    /// Only the thread that calls point_at() may allocate from this. Others use resolve_alias().
    rte_mempool *pool() const { return _alias.get(); }

    void point_at(rte_mempool *pool);

private:
    MbufPool _alias;
};

/// Returns the pool that an alias points at. Any other pool of ours comes back as it is.
inline rte_mempool *resolve_alias(rte_mempool *pool) {
    void *const target = __atomic_load_n(&pool->pool_config, __ATOMIC_RELAXED);
    return target ? static_cast<rte_mempool *>(target) : pool;
}

} // namespace nearslice
