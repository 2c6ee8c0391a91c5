#include "embedded/chain.hh"

#include "base/clock.hh"
#include "chain/ip_steps.hh"

#include <rte_mbuf.h>
#include <utility>

namespace nearslice {
namespace {

constexpr uint32_t public_address = net32(0xcb007101); // 203.0.113.1
constexpr uint32_t first_backend = net32(0xc6336401);  // 198.51.100.1
constexpr uint32_t second_backend = net32(0xc6336402);

NaptConfig napt_config() {
    NaptConfig config;
    config.addresses = {public_address};
    config.seed = 1;
    return config;
}

BalancerConfig balancer_config() {
    BalancerConfig config;
    config.backends = {{first_backend}, {second_backend}};
    config.takes_replies = true;
    return config;
}

} // namespace

RouterNaptLb::RouterNaptLb(const std::vector<Route> &routes, Sink sink)
    : _routes(routes), _napt(napt_config(), {{}}), _balancer(balancer_config(), {{}}),
      _sink(std::move(sink)) {}

void RouterNaptLb::process(rte_mbuf **mbufs, unsigned count) {
    std::array<Burst, 2> bursts; // by Direction
    for (unsigned i = 0; i < count; ++i) {
        rte_mbuf *mbuf = mbufs[i];
        auto *frame = rte_pktmbuf_mtod(mbuf, uint8_t *);
        unsigned ip_at = 0;
        if (const Verdict verdict = check_frame(frame, mbuf->data_len, ip_at);
            verdict != Verdict::pass) {
            ++_verdicts[verdict];
            rte_pktmbuf_free(mbuf);
            continue;
        }
        auto *ip = reinterpret_cast<Ipv4Header *>(frame + ip_at);
        mbuf->pkt_len = mbuf->data_len = ip_at + ip->total_bytes(); // no padding
        bursts[ip->destination == public_address].add(mbuf, ip, ip->total_bytes());
    }

    Burst::Column<NextHop> hops;
    _routes.lookup(bursts[requests], hops);
    drop_rejected(bursts[requests]);
    for (const Direction direction : {replies, requests}) {
        decrement_ttl(bursts[direction]);
        advance(direction, 0, bursts[direction], coarse_ms());
    }
}

FlowEngine &RouterNaptLb::engine(Direction direction, unsigned stage) {
    return stage == direction ? static_cast<FlowEngine &>(_napt) : _balancer;
}

/// Takes what has passed so far through the engines from `stage` on, and out.
void RouterNaptLb::advance(Direction direction, unsigned stage, Burst &burst, uint64_t now_ms) {
    drop_rejected(burst);
    if (burst.size == 0)
        return;
    if (stage == stages)
        return _sink(reinterpret_cast<rte_mbuf **>(burst.handle.data()), burst.size);
    engine(direction, stage).process(0, direction, burst, now_ms);
    advance(direction, stage + 1, burst, now_ms);
    release(direction, stage, now_ms);
}

void RouterNaptLb::release(Direction direction, unsigned stage, uint64_t now_ms) {
    engine(direction, stage).release(0, direction, now_ms, [&](Burst &burst) {
        advance(direction, stage + 1, burst, now_ms);
    });
}

void RouterNaptLb::drop_rejected(Burst &burst) {
    if (!std::exchange(burst.exceptions, 0))
        return;
    for (unsigned i = 0, size = std::exchange(burst.size, 0); i < size; ++i)
        if (burst.verdict[i] == Verdict::pass) {
            burst.add(burst.handle[i], burst.ip[i], burst.bytes[i]);
        } else if (burst.verdict[i] != Verdict::taken) {
            ++_verdicts[burst.verdict[i]];
            rte_pktmbuf_free(static_cast<rte_mbuf *>(burst.handle[i]));
        }
}

void RouterNaptLb::do_chores() {
    constexpr unsigned polls_between_looks = 64;
    if (++_polls % polls_between_looks)
        return;
    const uint64_t now_ms = coarse_ms();
    for (unsigned stage = 0; stage < stages; ++stage) {
        engine(requests, stage).expire(0, now_ms);
        release(requests, stage, now_ms);
        release(replies, stage, now_ms);
    }
}

Verdicts RouterNaptLb::verdicts() const {
    Verdicts all = _verdicts;
    all[Verdict::orphan_fragment] += _napt.held() + _balancer.held();
    return all;
}

} // namespace nearslice
