// One arena, dealt into an mbuf pool for each core.
#pragma once

#include "memory/mbuf_pool.hh"
#include "memory/placement.hh"

namespace nearslice {

struct PoolRequest {
    std::map<unsigned, size_t> mbufs_by_cpu;
    Placement placement = Placement::automatic;
    unsigned packet_offset = 0; ///< the line that holds this byte of the packet is placed
    MbufFormat format;
    int socket = SOCKET_ID_ANY;
    std::string name; ///< the DPDK name of a lone pool; empty to have names made up
};

class PoolSet {
public:
    /// `map` must know every CPU of the request, and outlive the set.
    PoolSet(PoolRequest request, SliceMap &map);
    ~PoolSet();
    PoolSet(const PoolSet &) = delete;
    PoolSet &operator=(const PoolSet &) = delete;

    rte_mempool *pool(unsigned cpu) const { return _pools.at(cpu).get(); }

    const PoolRequest &request() const { return _request; }
    const SliceMap &map() const { return _map; }

    /// The layout in use, which is never `automatic`.
    Placement placement() const { return _placement; }

    /// Why that is not simply the layout requested; empty if it is.
    const std::string &reason() const { return _reason; }

    size_t bytes() const { return _arena->region().bytes; }

private:
    std::vector<Demand> demands(Placement placement) const;
    Deal deal_arena(Placement placement) const;
    Deal lay_out(Placement placement);
    Deal lay_out_the_faster();
    void release_arena();

    PoolRequest _request;
    SliceMap &_map;
    ObjectShape _shape;
    Placement _placement = Placement::stock;
    std::string _reason;
    std::unique_ptr<Arena> _arena;
    std::map<unsigned, MbufPool> _pools;
};

} // namespace nearslice
