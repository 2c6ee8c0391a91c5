// Longest-prefix match for IPv4 and IPv6 on DPDK's FIBs, a burst at a time.
//
// A FIB maps a prefix to the number of a next hop, which routes with the same gateway and output
// share. All threads use one table. A lookup takes no lock, and sees each change either whole or
// not at all.
#pragma once

#include "base/locks.hh"
#include "pool/dpdk_memory.hh"
#include "router/fib.hh"

#include <deque>
#include <mutex>

namespace nearslice {

struct alignas(8) NextHop {
    uint32_t gateway; ///< network order; 0 if the destination is on the link
    uint16_t output;  ///< Route::nowhere if there is no route
    uint16_t is_ipv6; ///< if so, `gateway` only names an address that RouteTable::gateway_of() has

    bool operator==(const NextHop &other) const {
        return gateway == other.gateway && output == other.output && is_ipv6 == other.is_ipv6;
    }
};

/// Any thread may look up or change routes.
class RouteTable {
public:
    static constexpr uint32_t default_spare = 8192;

    /// DPDK must be running. Of two routes for one prefix, the later holds. There is room to add
    /// `spare` more of each version.
    explicit RouteTable(const std::vector<Route> &routes, uint32_t spare = default_spare);

    /// Looks up each packet's destination. One of IPv4 that is on the link is given as the gateway.
    void lookup(Burst &burst, Burst::Column<NextHop> &hops) const;

    /// Does the same, except that a packet whose mark is one of make_rules() for this table takes
    /// that hop. Once the table has changed, no mark counts. Returns how many packets were routed
    /// by their marks.
    unsigned lookup(Burst &burst, const Burst::Column<uint32_t> &marks,
                    Burst::Column<NextHop> &hops) const;

    /// Returns whether every mark that counts gives the hop that a lookup gives.
    bool marks_agree(const Burst &burst, const Burst::Column<uint32_t> &marks) const;

    NextHop lookup(IpAddress address) const;

    /// Returns the gateway of a hop that was just looked up. It is unspecified if there is none.
    IpAddress gateway_of(NextHop hop) const {
        return hop.is_ipv6 ? IpAddress(_ipv6_gateways[hop.gateway]) : net32(hop.gateway);
    }

    /// Returns a number that rises with every change.
    uint32_t version() const { return _seqlock.read_begin(); }

    /// Returns whether the routes are still those that it was made with.
    bool unchanged() const { return version() == 0; }

    /// Throws InputError if the table is full, or if the prefix has a route and not `replace`.
    void add(const Route &route, bool replace);

    /// Throws InputError if the prefix has no route.
    void remove(const Route &route);

    /// Returns the routes that hold, in the order of their keys.
    std::vector<Route> routes() const;
    size_t size() const;

private:
    struct SharedHop {
        uint32_t number;
        uint32_t routes;
    };

    using HopName = std::pair<IpAddress, uint16_t>;

    static HopName hop_name(const Route &route);

    int socket_with(size_t bytes);
    void make_ipv6_fib(int socket);
    void lookup_once(const uint32_t *addresses, NextHop *hops, unsigned count) const;
    void lookup_consistent(const uint32_t *addresses, NextHop *hops, unsigned count) const;
    void lookup_ipv6(Ipv6Fib::Addresses &addresses, NextHop *hops, unsigned count) const;
    void lookup_ipv6(Burst &burst, Burst::Column<NextHop> &hops) const;
    void finish(Burst &burst, Burst::Column<NextHop> &hops, uint8_t first_bytes) const;
    void install(const Route &route, bool is_new);
    uint32_t share_hop(const Route &route);
    void drop_hop(const Route &route);

    /// On small pages, nearly every lookup would miss the TLB.
    std::deque<TransparentHeap> _heaps;

    std::optional<Ipv4Fib> _ipv4;
    std::optional<Ipv6Fib> _ipv6; ///< made for the first IPv6 route other than the default
    std::atomic<const Ipv6Fib *> _ipv6_if_made{nullptr};
    FibSize _ipv6_size;

    std::vector<std::atomic<NextHop>> _hops; ///< by the FIBs' numbers
    std::vector<Ipv6Address> _ipv6_gateways; ///< likewise
    SeqLock _seqlock;

    uint32_t _first_mark = 0;
    std::vector<NextHop> _marked_hops;

    mutable std::mutex _changing;
    std::map<Route::Key, Route> _routes;
    std::map<HopName, SharedHop> _shared_hops;

    /// A number rests as long as it can, so that its gateway outlasts the lookups that found it.
    std::deque<uint32_t> _free_hops;
};

} // namespace nearslice
