// Router-NAPT-LB on mbufs, in the order and with the addresses of
// conf/parts/router-napt-lb-chain.click.
#pragma once

#include "chain/balancer.hh"
#include "chain/napt.hh"
#include "chain/route_table.hh"

struct rte_mbuf;

namespace nearslice {

class RouterNaptLb {
public:
    explicit RouterNaptLb(const std::vector<Route> &routes);

    /// Frees and counts what it drops, and returns how many packets are left at the front.
    unsigned process(rte_mbuf **mbufs, unsigned count, Verdicts &verdicts);

private:
    RouteTable _routes;
    Napt _napt;
    Balancer _balancer;
};

} // namespace nearslice
