// A placed mbuf pool for each core.
//
// The pools of a NUMA node are laid out in one arena, skipping lines until the one that a NIC
// writes each header to falls in a slice that the pool's core wants. The mbufs themselves are
// stock. Where the wanted layout cannot be had or measures no faster, the set uses the stock layout
// and says why.
#pragma once

#include "base/json.hh"
#include "pool/drift_follower.hh"
#include "pool/mbuf_pool.hh"
#include "slice/placement.hh"

namespace nearslice {

struct PoolRequest {
    std::map<unsigned, size_t> mbufs_by_cpu;
    Placement placement;
    Drift drift = Drift::off;     ///< unless off, the owner must call each follower's poll()
    bool for_secondaries = false; ///< other processes poll, so nothing can follow drift
    unsigned packet_offset = 0;   ///< the line that holds this byte of the packet is placed
    MbufFormat format;
    std::function<int(unsigned cpu)> socket_of = local_socket; ///< whose memory a core gets
    std::string name; ///< the DPDK name of a lone pool; empty to have names made up
};

class PoolSet {
public:
    /// `map` must know every CPU of the request, and outlive the set.
    PoolSet(PoolRequest request, SliceMap &map);
    ~PoolSet();
    PoolSet(const PoolSet &) = delete;
    PoolSet &operator=(const PoolSet &) = delete;

    bool serves(unsigned cpu) const { return _cores.count(cpu); }
    rte_mempool *pool(unsigned cpu) const;
    TargetSlices &target(unsigned cpu) const { return *_cores.at(cpu).target; }

    /// Returns a core's follower, which is null unless the pools follow drift.
    DriftFollower *follower(unsigned cpu) const { return _cores.at(cpu).follower.get(); }

    const PoolRequest &request() const { return _request; }
    const SliceMap &map() const { return _map; }

    /// Returns the layout in use, which is never `automatic`.
    Placement placement() const { return _placement; }

    /// Returns why that is not simply the layout requested, or an empty text if it is.
    const std::string &reason() const { return _reason; }

    /// Returns why the pools do not follow drift, or an empty text if they do.
    const std::string &why_fixed() const { return _why_fixed; }

    size_t bytes() const;

private:
    /// For each CPU, the rising offsets of its objects in its node's arena.
    using Layout = std::map<unsigned, std::vector<size_t>>;

    struct Core {
        int socket = 0;
        int arena = 0;
        std::unique_ptr<TargetSlices> target;
        MbufPool fixed_pool;
        std::unique_ptr<DriftFollower> follower;
    };

    std::vector<ObjectRequest> requests_for(int arena, Placement placement) const;
    std::optional<Layout> lay_out_arenas(Placement placement, const ObjectShape &shape) const;
    std::optional<Layout> lay_out(Placement placement, const ObjectShape &shape,
                                  size_t min_bytes = 0);
    std::optional<Layout> lay_out_slots();
    std::optional<Layout> lay_out_the_fastest();
    std::optional<Layout> lay_out_requested();
    std::string why_no_drift() const;
    void make_pools(const Layout &layout);
    void release_arenas();

    PoolRequest _request;
    SliceMap &_map;
    ObjectShape _shape;
    Placement _placement;
    std::string _reason;
    std::string _why_fixed;
    std::map<int, std::unique_ptr<Arena>> _arenas;
    std::map<unsigned, Core> _cores;
};

Json summary(const PoolSet &pools);

} // namespace nearslice
