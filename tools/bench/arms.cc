#include "bench/arms.hh"

#include "bench/in_turns.hh"
#include "memory/private_eal.hh"
#include "slice/probe.hh"

#include <nlohmann/json.hpp>

namespace nearslice {
namespace {

/// Returns the size of a heap for the pools.
size_t start_dpdk(unsigned cpu, size_t most_mbufs) {
    constexpr size_t mbufs_per_mebibyte = 240; // with room to skip lines
    start_private_eal({cpu}, 64);
    return (32 + most_mbufs / mbufs_per_mebibyte) << 20;
}

} // namespace

Testbed::Testbed(unsigned cpu, size_t most_mbufs)
    : _cpu(cpu), _heap(start_dpdk(cpu, most_mbufs)), _map(probe_slices(Machine::real(), {cpu})),
      _random(std::random_device{}()) {}

PoolSet &Testbed::add_pools(unsigned mbufs, Placement placement, Drift drift) {
    PoolRequest request;
    request.mbufs_by_cpu[_cpu] = mbufs;
    request.placement = placement;
    request.drift = drift;
    request.socket_of = [this](unsigned) { return _heap.socket(); };
    return *_placed.emplace_back(std::make_unique<PoolSet>(request, _map));
}

Arm Testbed::add_stock(unsigned mbufs) {
    rte_mempool *pool = _stock.emplace_back(make_dpdk_pool({}, mbufs, _heap.socket())).get();
    size_t bytes = 0;
    rte_mempool_mem_iter(
        pool,
        [](rte_mempool *, void *sum, rte_mempool_memhdr *chunk, unsigned) {
            *static_cast<size_t *>(sum) += chunk->len;
        },
        &bytes);
    return arm_of("stock", pool, bytes);
}

void Testbed::clear() {
    _stock.clear();
    _placed.clear();
}

Arm Testbed::arm_of(const std::string &name, const PoolSet &pools) {
    return arm_of(name, pools.pool(_cpu), pools.bytes());
}

Arm Testbed::arm_of(const std::string &name, rte_mempool *pool, size_t bytes) {
    Lines headers;
    rte_mempool_obj_iter(
        pool,
        [](rte_mempool *, void *lines, void *mbuf, unsigned) {
            static_cast<Lines *>(lines)->push_back(
                rte_pktmbuf_mtod(static_cast<rte_mbuf *>(mbuf), char *));
        },
        &headers);
    return {name, pool, bytes, headers, Chase(headers, _random)};
}

Json interleave(const std::vector<Arm> &arms, size_t repeats,
                const std::function<double(const Arm &)> &sample) {
    Samplers samplers;
    for (const Arm &arm : arms)
        samplers.emplace_back(arm.name, [&] { return sample(arm); });
    return in_turns(samplers, repeats);
}

} // namespace nearslice
