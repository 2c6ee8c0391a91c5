#include "balancer/balancer.hh"

#include "base/error.hh"
#include "base/locks.hh"
#include "flow/fast_path.hh"
#include "flow/flow_packet.hh"
#include "net/address.hh"

#include <utility>

namespace nearslice {
namespace {

/// Returns whether a request starts another connection on the five-tuple of one that has ended. A
/// client that has only sent its FIN is believed if its backend is draining, as the backend's FIN
/// may have taken another path.
bool starts_again(FlowState state, uint8_t tcp_flags, Backend::State backend) {
    return is_opening_syn(tcp_flags) &&
           (state == FlowState::closed || state == FlowState::reset ||
            (state == FlowState::fin_out && backend == Backend::draining));
}

} // namespace

/// An entry of the table of replies. Its key is the request as the backend sees it.
struct Balancer::Reply {
    /// This `last_seen` matches no second, so the next reply updates the flow.
    static constexpr uint16_t stale = 1U << 15;
    static uint16_t second_of(uint32_t now) { return now % stale; }

    FlowKey key;
    uint32_t source; ///< the address that the client wrote to
    uint16_t change;
    uint16_t last_seen; ///< the second of the last reply, unless the next may change the state

    FlowKey flow_key() const { return key.to(source); }
};

struct alignas(32) Balancer::Flow {
    FlowKey key;
    uint32_t seen;    ///< the second of the last packet that kept it alive
    uint32_t epoch;   ///< Core::epoch() at the last request, unless the next may change the state
    uint32_t address; ///< the backend's
    uint16_t change;
    uint16_t backend : 12;
    FlowState state : 3;
    bool ambiguous : 1; ///< another flow has its entry among the replies

    static_assert(Schedule::max_backends <= 1 << 12);
};

/// A queue of the TCP flags of replies that other cores have translated for this core's flows.
class alignas(line_bytes) Balancer::Mailbox {
public:
    /// Half of the room is kept for flags that change a state. If there is none the flags are
    /// lost, and the flow then lasts until its longer timeout.
    void post(const FlowKey &flow_key, uint8_t tcp_flags, uint32_t now) {
        const std::lock_guard hold(_lock);
        const unsigned count = _count.load(std::memory_order_relaxed);
        if (count >= (tcp_flags & state_flags ? _messages.size() : _messages.size() / 2))
            return;
        _messages[count] = {flow_key, tcp_flags, now};
        _count.store(count + 1, std::memory_order_relaxed);
        if (tcp_flags & (tcp_syn | tcp_rst))
            _unsettled.store(true, std::memory_order_relaxed);
    }

    /// Returns whether a reply would change `flow`, or might once the earlier messages have been
    /// read.
    bool wants(const Flow &flow, uint8_t tcp_flags, uint32_t now) const {
        return tcp_flags & state_flags || flow.seen != now || !is_stable(flow.state) ||
               _unsettled.load(std::memory_order_relaxed);
    }

    bool empty() const { return _count.load(std::memory_order_relaxed) == 0; }

    template <typename Take>
    void drain(Take take) {
        const std::lock_guard hold(_lock);
        for (unsigned i = 0, count = _count.exchange(0, std::memory_order_relaxed); i < count; ++i)
            take(_messages[i].flow_key, _messages[i].tcp_flags, _messages[i].second);
        _unsettled.store(false, std::memory_order_relaxed);
    }

private:
    struct Message {
        FlowKey flow_key;
        uint8_t tcp_flags;
        uint32_t second; ///< when the reply passed
    };

    static constexpr uint8_t state_flags = tcp_syn | tcp_fin | tcp_rst;

    SpinLock _lock;
    std::atomic<bool> _unsettled{false};
    std::atomic<unsigned> _count{0};
    std::array<Message, 4096> _messages;
};

struct alignas(line_bytes) Balancer::Core {
    Core(const BalancerConfig &config, unsigned core, const TableLocation &location)
        : number(core), flows(config.capacity, location),
          replies(config.takes_replies ? config.capacity : 0, {location.cpu}), turns(core) {}

    const Backend &backend(uint16_t backend_number) const {
        return schedule->backends()[backend_number];
    }

    /// Returns a number that rises with the time and with each change of backends, so that one
    /// comparison notices both.
    uint32_t epoch(uint32_t now) const { return now + static_cast<uint32_t>(schedule->version()); }

    unsigned number;
    FlowTable<Flow> flows;
    FlowTable<Reply> replies;
    const Schedule *schedule = nullptr; ///< for this burst
    uint64_t turns;
    uint64_t ambiguous_flows = 0;
    Mailbox mailbox;
};

Balancer::Balancer(BalancerConfig config, const std::vector<TableLocation> &locations)
    : FlowEngine(locations.size(), config.capacity), _config(std::move(config)),
      _backends(_config.policy, _config.backends, locations.size()) {
    if (_config.bypass && !_config.vip)
        throw InputError("without a VIP every flow is balanced, so nothing can bypass: give a VIP");
    for (unsigned core = 0; core < locations.size(); ++core)
        _cores.push_back(std::make_unique<Core>(_config, core, locations[core]));
}

Balancer::~Balancer() = default;

void Balancer::process(unsigned core, Direction direction, Burst &burst, uint64_t now_ms) {
    if (__builtin_expect(!_cores[core]->mailbox.empty(), 0))
        read_mailbox(*_cores[core]);
    if (direction == requests)
        forward(*_cores[core], burst, seconds(now_ms));
    else
        reverse(*_cores[core], burst, seconds(now_ms));
}

void Balancer::forward(Core &core, Burst &burst, uint32_t now) {
    core.schedule = &_backends.current(core.number);
    const uint32_t epoch = core.epoch(now);
    // A packet for another address than the VIP finds no flow, so only a miss checks that.
    const auto [keys, candidates] = BurstLookup<Flow>(core.flows, burst);
    const unsigned size = burst.size;
    bool prefetched = false;
    for (unsigned i = 0; i < size; ++i) {
        Flow *flow = candidates[i];
        FastPathPacket packet(burst.ip[i]);
        const bool hit = flow->key == keys[i];
        // Most packets leave the line clean.
        if (__builtin_expect(!hit || (packet.state_flags() | (flow->epoch ^ epoch)), 0)) {
            if (!hit && (keys[i] == FastPathPacket::no_key || !is_ours(burst.ip[i]))) {
                burst.set_verdict(i, slow_path(core, requests, burst, i, now));
                continue;
            }
            if (!hit && !(flow = core.flows.find(keys[i])) && !std::exchange(prefetched, true))
                prefetch_new_flows(core, &keys[i], size - i);
            Verdict refusal{};
            if (!(flow = track_request(core, flow, keys[i], packet.tcp_flags(), now, refusal))) {
                burst.set_verdict(i, refusal);
                continue;
            }
        }
        packet.set_destination(flow->address, {flow->change, flow->change});
    }
}

/// New flows tend to arrive together, so this prefetches for the rest of the burst as if all were
/// new.
[[gnu::noinline]] void Balancer::prefetch_new_flows(const Core &core, const FlowKey *keys,
                                                    unsigned count) const {
    const std::vector<uint16_t> &cycle = core.schedule->cycle();
    const auto prefetch = core.replies.prefetcher();
    for (unsigned i = 0; _config.takes_replies && !cycle.empty() && i < count; ++i)
        prefetch(keys[i].to(
            core.backend(cycle[core.schedule->position(keys[i], core.turns + i)]).address));
}

void Balancer::reverse(Core &core, Burst &burst, uint32_t now) {
    const auto [keys, candidates] = BurstLookup<Reply, true>(core.replies, burst);
    const uint16_t second = Reply::second_of(now);
    for (unsigned i = 0, size = burst.size; i < size; ++i) {
        Reply *reply = candidates[i];
        if (__builtin_expect(!(reply->key == keys[i]), 0)) {
            burst.set_verdict(i, slow_path(core, replies, burst, i, now));
            continue;
        }
        FastPathPacket packet(burst.ip[i]);
        if (__builtin_expect(packet.state_flags() | (reply->last_seen ^ second), 0)) {
            reply->last_seen = second;
            if (burst.ip[i]->is_tcp())
                track_reply(core, reply->flow_key(), packet.tcp_flags(), now);
        }
        packet.set_source(reply->source, {reply->change, reply->change});
    }
}

/// As in the NAPT, only TCP is kept alive by replies.
[[gnu::noinline]] void Balancer::track_reply(Core &core, const FlowKey &flow_key, uint8_t tcp_flags,
                                             uint32_t now) {
    Flow *flow = core.flows.find(flow_key);
    if (!flow)
        return;
    flow->state = next_state(flow->state, tcp_flags, false);
    flow->seen = std::max(flow->seen, now);
    if (is_stable(flow->state))
        return;
    flow->epoch = UINT32_MAX; // so that the next packet from either side is noted too
    if (Reply *reply = core.replies.find(flow_key.to(flow->address)))
        reply->last_seen = Reply::stale;
}

[[gnu::noinline]] void Balancer::read_mailbox(Core &core) {
    core.mailbox.drain([&](const FlowKey &key, uint8_t tcp_flags, uint32_t second) {
        track_reply(core, key, tcp_flags, second);
    });
}

[[gnu::noinline]] Verdict Balancer::slow_path(Core &core, Direction direction, Burst &burst,
                                              unsigned i, uint32_t now) {
    Ipv4Header *ip = burst.ip[i];
    const auto unless_bypassed = [&](Verdict verdict) {
        const bool foreign =
            verdict == Verdict::no_flow || verdict == Verdict::unsupported_protocol;
        return _config.bypass && (direction == replies ? foreign : verdict == Verdict::not_vip)
                   ? Verdict::bypass
                   : verdict;
    };
    if (direction == requests && !is_ours(ip))
        return unless_bypassed(Verdict::not_vip);
    if (const Verdict verdict = check_protocol(ip, burst.bytes[i]); verdict != Verdict::pass)
        return unless_bypassed(verdict);
    Fragments &fragments = this->fragments(core.number, direction);
    if (ip->is_later_fragment())
        return fragments.translate_later(burst.handle[i], ip, burst.bytes[i], now);

    const FlowKey datagram = Fragments::datagram_of(ip);
    FlowPacket packet(ip, burst.bytes[i]);
    Verdict verdict = packet.verdict();
    if (verdict == Verdict::pass)
        verdict = direction == requests ? forward_one(core, packet, ip->is_fragment(), now)
                                        : reverse_one(core, packet, now);
    verdict = unless_bypassed(verdict);
    if (ip->is_fragment())
        fragments.record_first(datagram, ip, verdict, now);
    return verdict;
}

Verdict Balancer::forward_one(Core &core, FlowPacket &packet, bool fragment, uint32_t now) {
    const FlowKey &key = packet.key();
    if (fragment && _cores.size() > 1 && !_seen_fragments.load(std::memory_order_relaxed))
        _seen_fragments = true;
    Verdict refusal = Verdict::no_flow;
    std::optional<uint16_t> backend;
    if (packet.is_error())
        backend = backend_on_any_core(core, key);
    else if (const Flow *flow =
                 track_request(core, core.flows.find(key), key, packet.tcp_flags(), now, refusal))
        backend = flow->backend;
    if (!backend)
        return refusal;
    packet.set_destination(key.destination().at(core.backend(*backend).address));
    return Verdict::pass;
}

/// Updates a flow for a request. If `flow` is null, has lost its backend or starts again, it gets a
/// backend. Returns null, and sets `refusal`, if it cannot.
[[gnu::noinline]] Balancer::Flow *Balancer::track_request(Core &core, Flow *flow,
                                                          const FlowKey &key, uint8_t tcp_flags,
                                                          uint32_t now, Verdict &refusal) {
    constexpr uint32_t slots_to_search = 16;
    const bool again =
        flow && starts_again(flow->state, tcp_flags, core.backend(flow->backend).state);
    if (!flow || again || core.backend(flow->backend).state == Backend::removed) {
        if (!flow && core.flows.full())
            core.flows.sweep(slots_to_search,
                             [&](const Flow &old) { return reclaim(core, old, now); });
        const std::optional<uint16_t> known =
            !again && _seen_fragments.load(std::memory_order_relaxed)
                ? backend_on_any_core(core, key)
                : std::nullopt;
        if ((!known && core.schedule->cycle().empty()) || (!flow && core.flows.full())) {
            refusal = core.schedule->cycle().empty() ? Verdict::no_backend : Verdict::table_full;
            return nullptr;
        }
        if (flow) {
            detach(core, *flow);
        } else {
            Flow fresh{};
            fresh.key = key;
            fresh.state = first_state(key.protocol(), tcp_flags);
            flow = core.flows.insert(fresh);
        }
        flow->backend = known ? *known : choose(core, key);
        attach(core, *flow);
    }
    if (flow->ambiguous)
        claim_replies(core, *flow); // the other may have gone
    flow->state = next_state(flow->state, tcp_flags, true);
    if (flow->state == FlowState::fin_out && !_config.takes_replies)
        flow->state = FlowState::closed; // the backend's FIN will not come this way
    if (flow->state == FlowState::reset && _config.takes_replies)
        if (Reply *reply = core.replies.find(key.to(flow->address)))
            reply->last_seen = Reply::stale;
    flow->seen = now;
    flow->epoch = core.epoch(now) - !is_stable(flow->state);
    return flow;
}

/// Chooses a new flow's backend. Without a VIP, flows that differ only in their destination would
/// have identical replies from a common backend, so it passes over a few such backends.
uint16_t Balancer::choose(Core &core, const FlowKey &key) {
    constexpr size_t max_tries = 16;
    const std::vector<uint16_t> &cycle = core.schedule->cycle();
    const size_t first = core.schedule->position(key, core.turns++);
    if (_config.takes_replies && !_config.vip)
        for (size_t tried = 0, at = first; tried < std::min(max_tries, cycle.size());
             ++tried, at = at + 1 == cycle.size() ? 0 : at + 1)
            if (!core.replies.find(key.to(core.backend(cycle[at]).address)))
                return cycle[at];
    return cycle[first];
}

std::optional<uint16_t> Balancer::backend_on_any_core(const Core &core, const FlowKey &key) const {
    for (const auto &other : _cores)
        if (const std::optional<Flow> flow = other->flows.find_concurrent(key);
            flow && flow->backend < core.schedule->backends().size() &&
            core.backend(flow->backend).state != Backend::removed)
            return flow->backend;
    return std::nullopt;
}

Verdict Balancer::reverse_one(Core &core, FlowPacket &packet, uint32_t now) {
    for (size_t step = 0; step < _cores.size(); ++step) {
        Core &owner = *_cores[(core.number + step) % _cores.size()];
        const std::optional<Reply> reply = owner.replies.find_concurrent(packet.key().reversed());
        if (!reply)
            continue;
        if (!packet.is_error() && packet.key().protocol() == protocol_tcp) {
            const uint8_t flags = packet.tcp_flags();
            if (&owner == &core)
                track_reply(core, reply->flow_key(), flags, now);
            else if (const std::optional<Flow> flow =
                         owner.flows.find_concurrent(reply->flow_key());
                     flow && owner.mailbox.wants(*flow, flags, now))
                owner.mailbox.post(reply->flow_key(), flags, now);
        }
        packet.set_source(packet.key().source().at(reply->source));
        return Verdict::pass;
    }
    return Verdict::no_flow;
}

void Balancer::attach(Core &core, Flow &flow) {
    const Endpoint wanted = flow.key.destination();
    flow.address = core.backend(flow.backend).address;
    flow.change = ChecksumChange::between(wanted, wanted.at(flow.address)).ip;
    _backends.count_opened(core.number, flow.backend);
    if (_config.takes_replies)
        claim_replies(core, flow);
    core.ambiguous_flows += flow.ambiguous;
}

void Balancer::claim_replies(Core &core, Flow &flow) {
    const Endpoint wanted = flow.key.destination();
    const FlowKey reply = flow.key.to(flow.address);
    flow.ambiguous = core.replies.find(reply);
    if (!flow.ambiguous)
        core.replies.insert({reply, wanted.address(),
                             ChecksumChange::between(wanted.at(flow.address), wanted).ip,
                             Reply::stale});
}

void Balancer::detach(Core &core, const Flow &flow) {
    if (_config.takes_replies && !flow.ambiguous)
        core.replies.erase(flow.key.to(flow.address));
    _backends.count_closed(core.number, flow.backend);
}

bool Balancer::reclaim(Core &core, const Flow &flow, uint32_t now) {
    const bool expired = _config.timeouts.expired(flow.state, flow.seen, now);
    if (expired)
        detach(core, flow);
    return expired;
}

bool Balancer::expire(unsigned core_number, uint64_t now_ms) {
    Core &core = *_cores[core_number];
    core.schedule = &_backends.current(core_number);
    if (!core.mailbox.empty())
        read_mailbox(core);
    return core.flows.sweep_on_schedule(
        now_ms, _config.timeouts.sweep_period_ms(),
        [&](const Flow &old) { return reclaim(core, old, seconds(now_ms)); });
}

size_t Balancer::flows() const {
    return sum_over(_cores, [](const Core &core) { return core.flows.size(); });
}

uint64_t Balancer::ambiguous_flows() const {
    return sum_over(_cores, [](const Core &core) { return core.ambiguous_flows; });
}

size_t Balancer::table_bytes() const {
    return sum_over(_cores,
                    [](const Core &core) { return core.flows.bytes() + core.replies.bytes(); });
}

bool Balancer::placed() const {
    return _cores.front()->flows.placed();
}

std::string Balancer::table(uint64_t now_ms) const {
    const uint32_t now = seconds(now_ms);
    std::string lines;
    for (const auto &core : _cores)
        core->flows.for_each([&](const Flow &flow) {
            lines += concat(format_flow(flow.key), ' ', format_address(net32(flow.address)), ' ',
                            state_name(flow.state), ' ', now - std::min(now, flow.seen), '\n');
        });
    return lines;
}

} // namespace nearslice
