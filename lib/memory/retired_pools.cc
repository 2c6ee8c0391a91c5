#include "memory/retired_pools.hh"

#include <algorithm>
#include <list>
#include <rte_mempool.h>

namespace nearslice {
namespace {

struct RetiredPools {
    std::shared_ptr<void> owner;
    std::vector<rte_mempool *> pools;
    bool idle = false;

    void look() { idle = std::all_of(pools.begin(), pools.end(), rte_mempool_full); }
};

/// Never destroyed, as DPDK may have shut down by then.
std::list<RetiredPools> &retired() {
    static auto *const all = new std::list<RetiredPools>;
    return *all;
}

} // namespace

void retire_pools(std::shared_ptr<void> owner, std::vector<rte_mempool *> pools) {
    retired().emplace_back(RetiredPools{std::move(owner), std::move(pools)}).look();
}

void retire_pool(MbufPool pool) {
    if (rte_mempool *const mbufs = pool.get())
        retire_pools(std::move(pool), {mbufs});
}

/// A pool counts its last mbuf a moment before the thread that returns it has finished with the
/// pool, so it is freed only at the call after the one that found it idle.
void free_retired_pools() {
    retired().remove_if([](const RetiredPools &one) { return one.idle; });
    for (RetiredPools &one : retired())
        one.look();
}

} // namespace nearslice
