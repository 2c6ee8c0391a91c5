#include "embedded/chain.hh"

#include "base/clock.hh"
#include "base/error.hh"
#include "base/text.hh"
#include "net/forwarding.hh"

#include <algorithm>
#include <rte_mbuf.h>
#include <utility>

namespace nearslice {
namespace {

uint32_t parse_count(const std::string &text, uint32_t min, uint32_t max) {
    if (const std::optional<uint32_t> count = parse_unsigned(text, max); count >= min)
        return count.value_or(0);
    throw InputError(quote(text), " is out of range: give ", min, " to ", max);
}

} // namespace

ChainConfig::ChainConfig(const Arguments &arguments) {
    using Text = const std::string &;
    const auto set = [&](const char *parameter, const std::function<void(Text)> &take) {
        try {
            std::string name = lower_case(parameter);
            std::replace(name.begin(), name.end(), '_', '-');
            take(arguments.get(name));
        } catch (const InputError &error) {
            throw InputError("cannot set ", parameter, ": ", error.what());
        }
    };
    set("PUBLIC", [&](Text text) {
        napt.add_addresses(text);
        if (napt.addresses.empty() || text.find(',') != std::string::npos) // as in Click
            throw InputError(quote(text), " is not a pool: put spaces between its addresses");
        reply_matcher = ReplyMatcher(napt.addresses);
    });
    set("POLICY", [&](Text text) { balancer.policy = parse_policy(text); });
    const auto add_backend = [&](Text text) {
        balancer.backends.push_back(Backend::parse(text));
        const BackendSet checked(balancer.policy, balancer.backends, 1);
    };
    for (const char *parameter : {"BACKEND1", "BACKEND2"})
        set(parameter, [&](Text text) {
            add_backend(text);
            if (balancer.backends.back().address.is_ipv6())
                throw InputError(quote(text), " is of IPv6: give it as IPV6_", parameter);
        });
    for (const char *parameter : {"IPV6_BACKEND1", "IPV6_BACKEND2"})
        set(parameter, [&](Text text) {
            reply_matcher.add_backends(text);
            add_backend(text);
        });
    set("FLOWS", [&](Text text) {
        napt.capacity = balancer.capacity = parse_count(text, 1, FlowEngine::max_capacity);
    });
    set("IPV6_FLOWS", [&](Text text) {
        balancer.ipv6_capacity = parse_count(text, 1, FlowEngine::max_capacity);
    });
    const auto choice = [](Text text) {
        if (const std::optional<bool> chosen = parse_boolean(text))
            return *chosen;
        throw InputError(quote(text), " is no choice: give true or false");
    };
    set("STEER", choice); // there is no NIC to steer by
    set("FUSED", [&](Text text) { fused = choice(text); });
    set("BYPASS", [&](Text text) { bypass = choice(text); });
    set("IPV6",
        [&](Text text) { carries_ipv6 = lower_case(text) == "auto" ? !bypass : choice(text); });
    set("ROUTE_COUNT",
        [&](Text text) { generated_routes = parse_count(text, 0, max_generated_routes); });
    set("NAPT_SEED", [&](Text) { napt.seed = arguments.get<uint64_t>("napt-seed"); });
    balancer.takes_replies = true;
}

/// Checks the chain's parameters before they are given to any host or Metron agent.
void check_chain_command(const Arguments &arguments) {
    const ChainConfig checked(arguments);
}

RouterNaptLb::RouterNaptLb(const ChainConfig &config, const std::vector<Route> &routes, Sink sink)
    : _reply_matcher(config.reply_matcher), _routes(routes), _napt(config.napt, {{}}),
      _balancer(config.balancer, {{}}), _sink(std::move(sink)), _fused(config.fused),
      _bypass(config.bypass), _carries_ipv6(config.carries_ipv6) {}

void RouterNaptLb::process(rte_mbuf **mbufs, unsigned count) {
    Burst burst;
    for (unsigned i = 0; i < count; ++i) {
        rte_mbuf *mbuf = mbufs[i];
        auto *frame = rte_pktmbuf_mtod(mbuf, uint8_t *);
        unsigned ip_at = 0;
        const Verdict verdict = check_frame(frame, mbuf->data_len, ip_at);
        auto *ip = reinterpret_cast<Ipv4Header *>(frame + ip_at);
        const unsigned bytes = __builtin_expect(verdict == Verdict::pass, 1)
                                   ? ip->total_bytes()
                                   : take_other_frame(mbuf, ip_at, verdict);
        if (bytes == 0)
            continue;
        mbuf->pkt_len = mbuf->data_len = ip_at + bytes; // no padding
        burst.add(mbuf, ip, bytes);
    }
    const Positions replying = _reply_matcher.replies_in(burst);
    Burst answers = burst.select(replying);
    if (replying)
        burst.keep(burst.all() & ~replying);

    const uint64_t now_ms = coarse_ms();
    const auto take_step_by_step = [&](Burst &rest) {
        Burst::Column<NextHop> hops;
        _routes.lookup(rest, hops);
        drop_rejected(rest);
        decrement_ttl(rest);
        advance(requests, 0, rest, now_ms);
    };
    if (!_fused)
        take_step_by_step(burst);
    else if (const Positions left = _fused_engine.forward(0, burst, now_ms))
        _detour.take(burst, left, take_step_by_step, [&](Burst &all) { send(all); });
    else
        send(burst);
    decrement_ttl(answers);
    advance(replies, 0, answers, now_ms);
}

void RouterNaptLb::send(Burst &burst) {
    if (burst.size > 0)
        _sink(reinterpret_cast<rte_mbuf **>(burst.handle.data()), burst.size);
}

/// Takes a frame that is no sound IPv4. Returns the length of an IPv6 packet that is to go on, or 0
/// once the frame has been sent back or dropped.
unsigned RouterNaptLb::take_other_frame(rte_mbuf *mbuf, unsigned ip_at, Verdict verdict) {
    if (verdict == Verdict::ipv6 && _carries_ipv6) {
        const auto *ip = rte_pktmbuf_mtod_offset(mbuf, const Ipv6Header *, ip_at);
        if ((verdict = check_ipv6(ip, mbuf->data_len - ip_at)) == Verdict::pass)
            return ip->total_bytes();
    }
    if (_bypass && (verdict == Verdict::ipv6 || verdict == Verdict::not_ip)) {
        _sink(&mbuf, 1);
    } else {
        ++_verdicts[verdict];
        rte_pktmbuf_free(mbuf);
    }
    return 0;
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
        return _detour.rejoin(burst, [&](Burst &all) { send(all); });
    engine(direction, stage).process(0, direction, burst, now_ms);
    advance(direction, stage + 1, burst, now_ms);
    engine(direction, stage).release(0, direction, now_ms, [&](Burst &burst) {
        advance(direction, stage + 1, burst, now_ms);
    });
}

void RouterNaptLb::drop_rejected(Burst &burst) {
    if (burst.exceptions)
        burst.keep(
            burst.sort_by_verdict(burst.all(), bit(Verdict::pass), _verdicts, [&](unsigned i) {
                rte_pktmbuf_free(static_cast<rte_mbuf *>(burst.handle[i]));
            }));
}

void RouterNaptLb::housekeeping() {
    const uint64_t now_ms = coarse_ms();
    if (now_ms < _housekeeping_due_ms)
        return;
    bool behind = false;
    for (unsigned stage = 0; stage < stages; ++stage)
        behind |=
            engine(requests, stage).housekeeping(0, now_ms, [&](Direction direction, Burst &burst) {
                advance(direction, direction == requests ? stage + 1 : stages - stage, burst,
                        now_ms);
            });
    _housekeeping_due_ms = behind ? now_ms : now_ms + FlowEngine::housekeeping_interval_ms;
}

VerdictCounts RouterNaptLb::verdicts() const {
    VerdictCounts all = _verdicts;
    all[Verdict::orphan_fragment] += _napt.held() + _balancer.held();
    return all;
}

} // namespace nearslice
