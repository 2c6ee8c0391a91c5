// Longest-prefix match on DPDK's FIB (DIR-24-8), a burst at a time.
//
// The FIB maps a prefix to the number of a next hop, which routes with the same gateway and output
// share. All threads use one table. A lookup takes no lock, and sees each change either whole or
// not at all.
#pragma once

#include "base/locks.hh"
#include "net/burst.hh"
#include "pool/dpdk_memory.hh"
#include "router/routes.hh"

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

struct rte_fib;

namespace nearslice {

struct alignas(8) NextHop {
    uint32_t gateway; ///< network order; 0 if the destination is on the link
    uint32_t output;  ///< Route::nowhere if there is no route

    bool operator==(const NextHop &other) const {
        return gateway == other.gateway && output == other.output;
    }
};

/// Any thread may look up or change routes.
class RouteTable {
public:
    static constexpr uint32_t default_spare = 8192;

    /// DPDK must be running. Of two routes for one prefix, the later holds. There is room to add
    /// `spare` more.
    explicit RouteTable(const std::vector<Route> &routes, uint32_t spare = default_spare);

    /// Looks up each packet's destination, which is given as the gateway if it is on the link.
    void lookup(Burst &burst, Burst::Column<NextHop> &hops) const;

    /// Does the same, except that a packet whose mark is one of make_rules() for this table takes
    /// that hop. Once the table has changed, no mark counts. Returns how many packets were routed
    /// by their marks.
    unsigned lookup(Burst &burst, const Burst::Column<uint32_t> &marks,
                    Burst::Column<NextHop> &hops) const;

    /// Returns whether the routes are still those that it was made with.
    bool unchanged() const { return _seqlock.read_begin() == 0; }

    /// Looks up one address, which is in host order.
    NextHop lookup(uint32_t address) const;

    /// Throws InputError if the table is full, or if the prefix has a route and not `replace`.
    void add(const Route &route, bool replace);

    /// Throws InputError if the prefix has no route.
    void remove(const Route &route);

    /// Returns the routes that hold, by prefix and then by length.
    std::vector<Route> routes() const;
    size_t size() const;

private:
    struct SharedHop {
        uint32_t number;
        uint32_t routes;
    };

    using Prefix = std::pair<uint32_t, uint8_t>;
    using HopName = std::pair<uint32_t, uint16_t>;

    void make_fib(size_t groups, bool wide);
    void lookup_once(const uint32_t *addresses, NextHop *hops, unsigned count) const;
    void lookup_consistent(const uint32_t *addresses, NextHop *hops, unsigned count) const;
    void finish(Burst &burst, Burst::Column<NextHop> &hops) const;
    void install(const Route &route, bool is_new);
    uint32_t share_hop(const Route &route);
    void drop_hop(const Route &route);

    std::optional<TransparentHeap>
        _heap; ///< on small pages, nearly every lookup would miss the TLB
    std::shared_ptr<rte_fib> _fib;
    std::vector<std::atomic<NextHop>> _hops; ///< by the FIB's next-hop number
    SeqLock _seqlock;

    /// Bit n is set once a route other than the default has covered any of the nth /16. The rest
    /// need no look into the FIB, whose 32 MiB seldom stay in the caches.
    std::array<std::atomic<uint64_t>, 1024> _routed_blocks{};

    uint32_t _first_mark = 0;
    std::vector<NextHop> _marked_hops;

    mutable std::mutex _changing;
    std::map<Prefix, Route> _routes;
    size_t _max_routes;
    std::map<HopName, SharedHop> _shared_hops;
    std::vector<uint32_t> _free_hops;
    std::map<uint32_t, uint32_t> _split_blocks; ///< routes longer than /24, by their /24
    size_t _max_split_blocks;
};

} // namespace nearslice
