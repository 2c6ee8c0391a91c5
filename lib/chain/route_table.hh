// Longest-prefix match on DPDK's FIB (DIR-24-8), a burst at a time.
#pragma once

#include "chain/burst.hh"
#include "chain/routes.hh"

#include <memory>

struct rte_fib;

namespace nearslice {

struct NextHop {
    uint32_t gateway; ///< network order; 0 if the destination is on the link
    uint16_t output;
};

class RouteTable {
public:
    /// Needs DPDK to be running. Of two routes for one prefix, the later holds.
    explicit RouteTable(const std::vector<Route> &routes);

    /// Looks up each packet's destination. Any thread.
    void lookup(Burst &burst, Burst::Column<NextHop> &hops) const;

    /// The routes that hold, by prefix and then by length.
    const std::vector<Route> &routes() const { return _routes; }

private:
    struct FreeFib {
        void operator()(rte_fib *fib) const;
    };

    std::vector<Route> _routes;
    std::vector<NextHop> _hops; ///< by the FIB's next-hop number; 0 stands for no route
    std::unique_ptr<rte_fib, FreeFib> _fib;
};

} // namespace nearslice
