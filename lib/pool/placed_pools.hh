// An mbuf pool for each core, all in one layout.
//
// The pools of a NUMA node are laid out in one arena, so that the line that a NIC writes each
// header to falls in a slice that the pool's core wants. The mbufs themselves are stock.
#pragma once

#include "pool/movable_pool.hh"

namespace nearslice {

struct PoolRequest {
    std::map<unsigned, size_t> mbufs_by_cpu;
    Placement placement;
    Drift drift = Drift::off;   ///< unless off, the owner must call each director's poll()
    size_t lap = 0;             ///< how many of a core's mbufs circulate; `auto` needs it
    std::string why_unwatched;  ///< why the owner cannot call poll(), if it cannot
    unsigned packet_offset = 0; ///< the line that holds this byte of the packet is placed
    MbufFormat format;
    std::function<int(unsigned cpu)> socket_of = local_socket; ///< whose memory a core gets
    std::string name; ///< the DPDK name of a lone pool; empty to have names made up
};

class PlacedPools {
public:
    /// Makes the pools of `request` under `placement`, or none if the map does not cover their
    /// memory. `movable` pools can follow drift. `map` must outlive the pools.
    PlacedPools(const PoolRequest &request, Placement placement, bool movable, SliceMap &map);
    ~PlacedPools();
    PlacedPools(const PlacedPools &) = delete;
    PlacedPools &operator=(const PlacedPools &) = delete;

    bool empty() const { return _arenas.empty(); }
    Placement placement() const { return _placement; }
    rte_mempool *pool(unsigned cpu) const;
    TargetSlices &target(unsigned cpu) const { return *_cores.at(cpu).target; }

    /// Returns null unless the pools can follow drift.
    MovablePool *movable(unsigned cpu) const {
        return _movable ? _cores.at(cpu).in_slots.get() : nullptr;
    }

    Region arena(unsigned cpu) const { return _arenas.at(_cores.at(cpu).arena)->region(); }
    size_t bytes() const;

private:
    struct Core {
        int socket = 0;
        int arena = 0;
        std::vector<size_t> offsets; ///< of its mbufs or slots in the arena, rising
        std::unique_ptr<TargetSlices> target;
        MbufPool fixed;
        std::unique_ptr<MovablePool> in_slots;
    };

    bool is_even() const;
    ObjectShape object_shape() const;
    EvenSpacing spacing(unsigned cpu) const;
    std::vector<ObjectRequest> requests_for(int arena) const;
    size_t bytes_for(int arena) const;
    bool reserve_arenas(double allowance);
    void lay_out_evenly(int arena);
    bool lay_out_by_slice(int arena);
    bool lay_out();
    void make_pool(unsigned cpu);
    void release_arenas();

    const PoolRequest &_request;
    Placement _placement;
    bool _movable;
    SliceMap &_map;
    ObjectShape _shape;
    std::map<int, std::unique_ptr<Arena>> _arenas;
    std::map<unsigned, Core> _cores;
};

} // namespace nearslice
