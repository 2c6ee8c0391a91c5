#include "pool/pool_alias.hh"

#include <rte_malloc.h>

namespace nearslice {
namespace {

/// Adds a chunk to a pool's list of memory, without making the pool its owner.
void list_chunk(rte_mempool *, void *alias, rte_mempool_memhdr *chunk, unsigned) {
    auto *pool = static_cast<rte_mempool *>(alias);
    auto *copy = static_cast<rte_mempool_memhdr *>(rte_zmalloc(nullptr, sizeof *chunk, 0));
    if (!copy)
        throw_out_of_dpdk_memory(sizeof *chunk, "a pool's list of memory", SOCKET_ID_ANY);
    copy->mp = pool;
    copy->addr = chunk->addr;
    copy->iova = chunk->iova;
    copy->len = chunk->len;
    STAILQ_INSERT_TAIL(&pool->mem_list, copy, next);
    ++pool->nb_mem_chunks;
}

} // namespace

PoolAlias::PoolAlias(const std::vector<rte_mempool *> &pools) {
    rte_mempool *const first = pools.front();
    const MbufFormat format = {rte_pktmbuf_data_room_size(first), rte_pktmbuf_priv_size(first),
                               first->cache_size};
    _alias = make_empty_pool(unique_dpdk_name(), format, first->size, first->socket_id);
    // mlx5 lets a queue receive only into the memory that the queue's pool lists.
    for (rte_mempool *pool : pools)
        rte_mempool_mem_iter(pool, list_chunk, _alias.get());
    _alias->flags = first->flags;
    _alias->ops_index = first->ops_index;
    point_at(first);
}

PoolAlias::~PoolAlias() {
    _alias->pool_data = nullptr; // or DPDK would free another pool's ring
}

void PoolAlias::point_at(rte_mempool *pool) {
    _alias->pool_data = pool->pool_data;
    _alias->local_cache = pool->local_cache;
    __atomic_store_n(&_alias->pool_config, pool, __ATOMIC_RELAXED);
}

} // namespace nearslice
