// Router-NAPT-LB on mbufs, in the order and with the addresses of
// conf/parts/router-napt-lb-chain.click.
#pragma once

#include "chain/balancer.hh"
#include "chain/napt.hh"
#include "chain/route_table.hh"

#include <functional>

struct rte_mbuf;

namespace nearslice {

class RouterNaptLb {
public:
    /// Takes the packets that have passed.
    using Sink = std::function<void(rte_mbuf **mbufs, unsigned count)>;

    RouterNaptLb(const std::vector<Route> &routes, Sink sink);

    /// Frees and counts what it drops.
    void process(rte_mbuf **mbufs, unsigned count);

    /// Call it after every poll.
    void do_chores();

    /// Fragments that are still waiting for their first count as orphans.
    Verdicts verdicts() const;

private:
    static constexpr unsigned stages = 2;

    FlowEngine &engine(Direction direction, unsigned stage);
    void advance(Direction direction, unsigned stage, Burst &burst, uint64_t now_ms);
    void release(Direction direction, unsigned stage, uint64_t now_ms);
    void drop_rejected(Burst &burst);

    RouteTable _routes;
    Napt _napt;
    Balancer _balancer;
    Sink _sink;
    Verdicts _verdicts;
    unsigned _polls = 0;
};

} // namespace nearslice
