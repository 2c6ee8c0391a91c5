// Pools to compare, and interleaved samples of them.
#pragma once

#include "base/random.hh"
#include "memory/pool_set.hh"
#include "memory/transparent_heap.hh"
#include "slice/chase.hh"
#include "summary/summary.hh"

namespace nearslice {

struct Arm {
    std::string name;
    rte_mempool *pool;
    size_t bytes;
    Lines headers; ///< as they lay when the arm was made
    Chase chase;
};

/// DPDK and a slice map for one core, with memory on transparent huge pages.
class Testbed {
public:
    Testbed(unsigned cpu, size_t most_mbufs);

    SliceMap &map() { return _map; }
    Random &random() { return _random; }

    /// These keep their pools until clear().
    PoolSet &add_pools(unsigned mbufs, Placement placement, Drift drift = Drift::off);
    Arm add_stock(unsigned mbufs);
    void clear();

    Arm arm_of(const std::string &name, const PoolSet &pools);
    Arm arm_of(const std::string &name, rte_mempool *pool, size_t bytes);

private:
    unsigned _cpu;
    TransparentHeap _heap;
    SliceMap _map;
    Random _random;
    std::vector<MbufPool> _stock;
    std::vector<std::unique_ptr<PoolSet>> _placed;
};

/// The median of each arm's samples, taken in a new order each time round.
Json interleave(const std::vector<Arm> &arms, size_t repeats,
                const std::function<double(const Arm &)> &sample);

} // namespace nearslice
