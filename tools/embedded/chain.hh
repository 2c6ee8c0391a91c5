// Router-NAPT-LB on mbufs. It calls the engines in the order of
// conf/parts/router-napt-lb-chain.click, and takes its parameters from that file.
#pragma once

#include "balancer/balancer.hh"
#include "balancer/reply_matcher.hh"
#include "chain/detour.hh"
#include "chain/fused_engine.hh"
#include "command.hh"
#include "napt/napt.hh"
#include "router/route_table.hh"
#include "router/routes_file.hh"

#include <functional>

struct rte_mbuf;

namespace nearslice {

/// The parameters that the chain's configuration file defines.
struct ChainConfig {
    /// Throws InputError, with the parameter's name, for a value that an element would refuse.
    explicit ChainConfig(const Arguments &arguments);

    NaptConfig napt;
    BalancerConfig balancer;
    ReplyMatcher reply_matcher;
    unsigned generated_routes = 0;
    bool fused = true;
    bool bypass = false;
    bool carries_ipv6 = false;
};

class RouterNaptLb {
public:
    /// Takes the packets that have passed.
    using Sink = std::function<void(rte_mbuf **mbufs, unsigned count)>;

    RouterNaptLb(const ChainConfig &config, const std::vector<Route> &routes, Sink sink);

    /// Frees and counts what it drops.
    void process(rte_mbuf **mbufs, unsigned count);

    /// Expires flows and releases fragments when that is due. Call it after every poll.
    void housekeeping();

    /// Returns the counts. Fragments that are still waiting for their first count as orphans.
    VerdictCounts verdicts() const;

private:
    static constexpr unsigned stages = 2;

    unsigned take_other_frame(rte_mbuf *mbuf, unsigned ip_at, Verdict verdict);
    FlowEngine &engine(Direction direction, unsigned stage);
    void advance(Direction direction, unsigned stage, Burst &burst, uint64_t now_ms);
    void drop_rejected(Burst &burst);
    void send(Burst &burst);

    ReplyMatcher _reply_matcher;
    RouteTable _routes;
    Napt _napt;
    Balancer _balancer;
    FusedEngine _fused_engine{_routes, _napt, _balancer};
    Detour _detour;
    Sink _sink;
    bool _fused;
    bool _bypass;
    bool _carries_ipv6;
    VerdictCounts _verdicts;
    uint64_t _housekeeping_due_ms = 0;
};

} // namespace nearslice
