#include "balancer/version_balancer.hh"

#include "flow/mailbox.hh"

#include <map>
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
template <typename Version>
struct VersionBalancer<Version>::Reply {
    /// This `last_seen` matches no second, so the next reply updates the flow.
    static constexpr uint16_t stale = 1U << 15;
    static uint16_t second_of(uint32_t now) { return now % stale; }

    Key key;
    Address source; ///< the address that the client wrote to
    uint16_t change;
    uint16_t last_seen; ///< the second of the last reply, unless the next may change the state

    Key flow_key() const { return key.to(source); }
};

template <typename Version>
struct alignas(32) VersionBalancer<Version>::Flow {
    Key key;
    uint32_t seen;  ///< the second of the last packet that kept it alive
    uint32_t epoch; ///< Core::epoch() at the last request, unless the next may change the state
    uint32_t ipv4_address; ///< the backend's; one of IPv6 would not fit in the cache line
    uint16_t change;
    uint16_t backend : 12;
    FlowState state : 3;
    bool ambiguous : 1; ///< another flow has its entry among the replies

    static_assert(Schedule::max_backends <= 1 << 12);
};

template <typename Version>
struct alignas(line_bytes) VersionBalancer<Version>::Core {
    static_assert(line_bytes % sizeof(Flow) == 0);

    Core(uint32_t capacity, bool takes_replies, unsigned core, const TableLocation &location)
        : number(core), flows(capacity, location),
          replies(takes_replies ? capacity : 0, {location.cpu}), turns(core) {}

    const Backend &backend(uint16_t backend_number) const {
        return schedule->backends()[backend_number];
    }

    /// The number may be one that another core has from a newer schedule.
    bool serves(uint16_t backend_number) const {
        return backend_number < schedule->backends().size() &&
               backend(backend_number).state != Backend::removed;
    }

    Address backend_address(uint16_t backend_number) const {
        return Version::address_of(backend(backend_number).address);
    }

    [[gnu::always_inline]] Address address_of(const Flow &flow) const {
        if constexpr (Version::is_ipv6)
            return backend_address(flow.backend);
        else
            return flow.ipv4_address;
    }

    /// Returns the key of a flow's entry among the replies.
    Key reply_key(const Flow &flow) const { return flow.key.to(address_of(flow)); }

    /// Returns a number that rises with the time and with each change of backends, so that one
    /// comparison notices both.
    uint32_t epoch(uint32_t now) const { return now + static_cast<uint32_t>(schedule->version()); }

    unsigned number;
    FlowTable<Flow> flows;
    FlowTable<Reply> replies;
    const Schedule *schedule = nullptr; ///< for this burst
    uint64_t turns;
    uint64_t ambiguous_flows = 0;
    Mailbox<Key> mailbox;
};

template <typename Version>
VersionBalancer<Version>::VersionBalancer(const BalancerConfig &config,
                                          const std::vector<TableLocation> &locations)
    : _config(config),
      _backends(config.policy, config.backends_of(Version::is_ipv6), locations.size()) {
    for (const IpAddress &vip : config.vips)
        if (vip.is_ipv6() == Version::is_ipv6)
            _vip = Version::address_of(vip);
    const uint32_t capacity = _backends.report().empty() ? 1 : config.capacity_of(Version::is_ipv6);
    for (unsigned core = 0; core < locations.size(); ++core)
        _cores.push_back(
            std::make_unique<Core>(capacity, config.takes_replies, core, locations[core]));
}

template <typename Version>
VersionBalancer<Version>::~VersionBalancer() = default;

template <typename Version>
void VersionBalancer<Version>::process(unsigned core, Direction direction, Burst &burst,
                                       Fragments &fragments, uint32_t now) {
    catch_up(core);
    if (direction == requests)
        forward(*_cores[core], burst, fragments, now);
    else
        reverse(*_cores[core], burst, fragments, now);
}

template <typename Version>
void VersionBalancer<Version>::forward(Core &core, Burst &burst, Fragments &fragments,
                                       uint32_t now) {
    const uint32_t epoch = core.epoch(now);
    // A packet for another address than the VIP finds no flow, so only a miss checks that.
    const auto [keys, hashes, candidates] = BurstLookup<Flow, false, FastPath>(core.flows, burst);
    const unsigned size = burst.size;
    bool prefetched = false;
    for (unsigned i = 0; i < size; ++i) {
        Flow *flow = candidates[i];
        FastPath packet(header_of(burst, i));
        const bool hit = flow->key == keys[i];
        // Most packets leave the line clean.
        if (__builtin_expect(!hit || (packet.state_flags() | (flow->epoch ^ epoch)), 0)) {
            if (!hit &&
                (keys[i] == FastPath::no_key || !is_ours(header_of(burst, i)->destination))) {
                burst.set_verdict(i, slow_path(core, requests, burst, i, fragments, now));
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
        packet.set_destination(core.address_of(*flow), {flow->change, flow->change});
    }
}

/// New flows tend to arrive together, so this prefetches for the rest of the burst as if all were
/// new.
template <typename Version>
[[gnu::noinline]] void VersionBalancer<Version>::prefetch_new_flows(const Core &core,
                                                                    const Key *keys,
                                                                    unsigned count) const {
    const std::vector<uint16_t> &cycle = core.schedule->cycle();
    const auto prefetch = core.replies.prefetcher();
    for (unsigned i = 0; _config.takes_replies && !cycle.empty() && i < count; ++i)
        prefetch(keys[i].to(
            core.backend_address(cycle[core.schedule->position(keys[i], core.turns + i)])));
}

template <typename Version>
void VersionBalancer<Version>::reverse(Core &core, Burst &burst, Fragments &fragments,
                                       uint32_t now) {
    const auto [keys, hashes, candidates] = BurstLookup<Reply, true, FastPath>(core.replies, burst);
    const uint16_t second = Reply::second_of(now);
    for (unsigned i = 0, size = burst.size; i < size; ++i) {
        Reply *reply = candidates[i];
        if (__builtin_expect(!(reply->key == keys[i]), 0)) {
            burst.set_verdict(i, slow_path(core, replies, burst, i, fragments, now));
            continue;
        }
        FastPath packet(header_of(burst, i));
        if (__builtin_expect(packet.state_flags() | (reply->last_seen ^ second), 0)) {
            reply->last_seen = second;
            if (packet.is_tcp())
                track_reply(core, reply->flow_key(), packet.tcp_flags(), now);
        }
        packet.set_source(reply->source, {reply->change, reply->change});
    }
}

/// As in the NAPT, only TCP is kept alive by replies.
template <typename Version>
[[gnu::noinline]] void VersionBalancer<Version>::track_reply(Core &core, const Key &flow_key,
                                                             uint8_t tcp_flags, uint32_t now) {
    Flow *flow = core.flows.find(flow_key);
    if (!flow)
        return;
    flow->state = next_state(flow->state, tcp_flags, false);
    flow->seen = std::max(flow->seen, now);
    if (is_stable(flow->state))
        return;
    flow->epoch = UINT32_MAX; // so that the next packet from either side is noted too
    if (Reply *reply = core.replies.find(core.reply_key(*flow)))
        reply->last_seen = Reply::stale;
}

template <typename Version>
const Schedule &VersionBalancer<Version>::catch_up(unsigned core_number) {
    Core &core = *_cores[core_number];
    core.schedule = &_backends.current(core_number);
    core.mailbox.read([&](const typename Mailbox<Key>::Message &message) {
        const auto &[key, direction, tcp_flags, second] = message;
        if (direction == replies)
            track_reply(core, key, tcp_flags, second);
        else if (Flow *flow = core.flows.find(key))
            note_request(core, *flow, tcp_flags, std::max(flow->seen, second));
    });
    return *core.schedule;
}

template <typename Version>
Burst::Column<uint16_t> VersionBalancer<Version>::follow(unsigned core_number,
                                                         unsigned owner_number,
                                                         const Burst::Column<Key> &keys,
                                                         const Burst::Column<uint8_t> &tcp_flags,
                                                         unsigned count, uint32_t now) {
    Core &core = *_cores[core_number];
    Core &owner = *_cores[owner_number];
    const auto candidates = find_candidates(owner.flows, keys.data(), count);
    Burst::Column<uint16_t> backends;
    backends.fill(no_backend);
    for (unsigned i = 0; i < count; ++i) {
        if (&owner != &core) {
            const std::optional<Flow> flow = owner.flows.find_concurrent(keys[i], candidates[i]);
            if (!flow || !core.serves(flow->backend))
                continue;
            owner.mailbox.offer({keys[i], requests, tcp_flags[i], now}, flow->state, flow->seen);
            backends[i] = flow->backend;
        } else if (Flow *flow = core.flows.find(keys[i], candidates[i]);
                   flow && core.serves(flow->backend)) {
            note_request(core, *flow, tcp_flags[i], now);
            backends[i] = flow->backend;
        }
    }
    return backends;
}

template <typename Version>
bool VersionBalancer<Version>::is_crowded(unsigned core) const {
    return _cores[core]->mailbox.is_crowded();
}

template <typename Version>
uint16_t VersionBalancer<Version>::settled_backend(unsigned core, const Key &key,
                                                   uint32_t now) const {
    const Flow *flow = _cores[core]->flows.find(key);
    return flow && flow->epoch == _cores[core]->epoch(now) ? flow->backend : no_backend;
}

template <typename Version>
[[gnu::noinline]] Verdict VersionBalancer<Version>::slow_path(Core &core, Direction direction,
                                                              Burst &burst, unsigned i,
                                                              Fragments &fragments, uint32_t now) {
    if (!Version::is_ipv6 && burst.ip[i]->version() == 6) {
        burst.met_ipv6 = true;
        return Verdict::pass;
    }
    Header *ip = header_of(burst, i);
    const auto unless_bypassed = [&](Verdict verdict) {
        const bool foreign =
            verdict == Verdict::no_flow || verdict == Verdict::unsupported_protocol;
        return _config.bypass && (direction == replies ? foreign : verdict == Verdict::not_vip)
                   ? Verdict::bypass
                   : verdict;
    };
    if (direction == requests && !is_ours(ip->destination))
        return unless_bypassed(Verdict::not_vip);
    if (const Verdict verdict = check_protocol(ip, burst.bytes[i]); verdict != Verdict::pass)
        return unless_bypassed(verdict);
    if (Version::is_later_fragment(ip))
        return fragments.translate_later(burst.handle[i], burst.ip[i], burst.bytes[i], now);

    const bool fragment = Version::is_fragment(ip);
    const Key datagram = Fragments::datagram_of(ip);
    Packet packet(ip, burst.bytes[i]);
    Verdict verdict = packet.verdict();
    if (verdict == Verdict::pass)
        verdict = direction == requests ? forward_one(core, packet, fragment, now)
                                        : reverse_one(core, packet, now);
    verdict = unless_bypassed(verdict);
    if (fragment)
        fragments.record_first(datagram, ip, verdict, now);
    return verdict;
}

template <typename Version>
Verdict VersionBalancer<Version>::forward_one(Core &core, Packet &packet, bool fragment,
                                              uint32_t now) {
    const Key &key = packet.key();
    if (fragment && _cores.size() > 1 && !_flows_stray.load(std::memory_order_relaxed))
        _flows_stray = true;
    Verdict refusal = Verdict::no_flow;
    std::optional<uint16_t> backend;
    if (packet.is_error())
        backend = backend_on_any_core(core, key);
    else if (const Flow *flow =
                 track_request(core, core.flows.find(key), key, packet.tcp_flags(), now, refusal))
        backend = flow->backend;
    if (!backend)
        return refusal;
    packet.set_destination_address(core.backend_address(*backend));
    return Verdict::pass;
}

/// Updates a flow for a request. If `flow` is null, has lost its backend or starts again, it gets a
/// backend. Returns null, and sets `refusal`, if it cannot.
template <typename Version>
[[gnu::noinline]] auto VersionBalancer<Version>::track_request(Core &core, Flow *flow,
                                                               const Key &key, uint8_t tcp_flags,
                                                               uint32_t now, Verdict &refusal)
    -> Flow * {
    constexpr uint32_t slots_to_search = 16;
    const bool again =
        flow && starts_again(flow->state, tcp_flags, core.backend(flow->backend).state);
    if (!flow || again || !core.serves(flow->backend)) {
        if (!flow && core.flows.full())
            core.flows.sweep(slots_to_search,
                             [&](const Flow &old) { return reclaim(core, old, now); });
        const std::optional<uint16_t> known = !again && _flows_stray.load(std::memory_order_relaxed)
                                                  ? backend_on_any_core(core, key)
                                                  : std::nullopt;
        if ((!known && core.schedule->cycle().empty()) || (!flow && core.flows.full())) {
            refusal = core.schedule->cycle().empty() ? Verdict::no_backend : Verdict::table_full;
            return nullptr;
        }
        if (flow)
            detach(core, *flow);
        const uint16_t backend = known ? *known : choose(core, key);
        if (!flow)
            flow = core.flows.insert(key, [&](Flow &fresh) {
                fresh.backend = backend;
                fresh.state = first_state(key.protocol(), tcp_flags);
                fresh.ambiguous = false;
            });
        flow->backend = backend;
        attach(core, *flow);
    }
    note_request(core, *flow, tcp_flags, now);
    return flow;
}

/// Updates a flow's state and timer, and leaves its backend.
template <typename Version>
void VersionBalancer<Version>::note_request(Core &core, Flow &flow, uint8_t tcp_flags,
                                            uint32_t now) {
    const bool is_served = core.serves(flow.backend);
    if (flow.ambiguous)
        claim_replies(core, flow); // the other may have gone
    flow.state = next_state(flow.state, tcp_flags, true);
    if (flow.state == FlowState::fin_out && !_config.takes_replies)
        flow.state = FlowState::closed; // the backend's FIN will not come this way
    if (flow.state == FlowState::reset && _config.takes_replies)
        if (Reply *reply = core.replies.find(core.reply_key(flow)))
            reply->last_seen = Reply::stale;
    flow.seen = now;
    flow.epoch = core.epoch(now) - !(is_stable(flow.state) && is_served);
}

/// Chooses a new flow's backend. Without a VIP, flows that differ only in their destination would
/// have identical replies from a common backend, so it passes over a few such backends.
template <typename Version>
uint16_t VersionBalancer<Version>::choose(Core &core, const Key &key) {
    constexpr size_t max_tries = 16;
    const std::vector<uint16_t> &cycle = core.schedule->cycle();
    const size_t first = core.schedule->position(key, core.turns++);
    if (_config.takes_replies && !_vip)
        for (size_t tried = 0, at = first; tried < std::min(max_tries, cycle.size());
             ++tried, at = at + 1 == cycle.size() ? 0 : at + 1)
            if (!core.replies.find(key.to(core.backend_address(cycle[at]))))
                return cycle[at];
    return cycle[first];
}

template <typename Version>
std::optional<uint16_t> VersionBalancer<Version>::backend_on_any_core(const Core &core,
                                                                      const Key &key) const {
    for (const auto &other : _cores)
        if (const std::optional<Flow> flow = other->flows.find_concurrent(key);
            flow && core.serves(flow->backend))
            return flow->backend;
    return std::nullopt;
}

template <typename Version>
Verdict VersionBalancer<Version>::reverse_one(Core &core, Packet &packet, uint32_t now) {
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
                         owner.flows.find_concurrent(reply->flow_key()))
                owner.mailbox.offer({flow->key, replies, flags, now}, flow->state, flow->seen);
        }
        packet.set_source_address(reply->source);
        return Verdict::pass;
    }
    return Verdict::no_flow;
}

template <typename Version>
void VersionBalancer<Version>::attach(Core &core, Flow &flow) {
    const Address address = core.backend_address(flow.backend);
    if constexpr (!Version::is_ipv6)
        flow.ipv4_address = address;
    flow.change = fold(change(flow.key.destination_address(), address));
    _backends.count_opened(core.number, flow.backend);
    if (_config.takes_replies)
        claim_replies(core, flow);
    core.ambiguous_flows += flow.ambiguous;
}

template <typename Version>
void VersionBalancer<Version>::claim_replies(Core &core, Flow &flow) {
    const Address wanted = flow.key.destination_address();
    const Key reply = core.reply_key(flow);
    if (const bool ambiguous = core.replies.find(reply); ambiguous != flow.ambiguous)
        flow.ambiguous = ambiguous;
    if (!flow.ambiguous)
        core.replies.insert(reply, [&](Reply &made) {
            made.source = wanted;
            made.change = fold(change(reply.destination_address(), wanted));
            made.last_seen = Reply::stale;
        });
}

template <typename Version>
void VersionBalancer<Version>::detach(Core &core, const Flow &flow) {
    if (_config.takes_replies && !flow.ambiguous)
        core.replies.erase(core.reply_key(flow));
    _backends.count_closed(core.number, flow.backend);
}

template <typename Version>
bool VersionBalancer<Version>::reclaim(Core &core, const Flow &flow, uint32_t now) {
    const bool expired = _config.timeouts.expired(flow.state, flow.seen, now);
    if (expired)
        detach(core, flow);
    return expired;
}

template <typename Version>
bool VersionBalancer<Version>::expire(unsigned core_number, uint64_t now_ms) {
    Core &core = *_cores[core_number];
    catch_up(core_number);
    return core.flows.sweep_on_schedule(
        now_ms, _config.timeouts.sweep_period_ms(),
        [&](const Flow &old) { return reclaim(core, old, now_ms / 1000); });
}

template <typename Version>
size_t VersionBalancer<Version>::take_flows(VersionBalancer &old) {
    std::map<IpAddress, uint16_t> numbers;
    for (const BackendReport &report : _backends.report())
        numbers.emplace(report.backend.address, numbers.size());
    const std::vector<BackendReport> old_backends = old._backends.report();
    _flows_stray = old._flows_stray || old._cores.size() != _cores.size();

    size_t lost = 0;
    for (const auto &old_core : old._cores) {
        Core &core = *_cores[old_core->number % _cores.size()];
        core.schedule = &_backends.current(core.number);
        core.turns = old_core->turns;
        old.catch_up(old_core->number);
        const auto take = [&](const Flow &old_flow) {
            Flow flow = old_flow;
            const Backend &backend = old_backends[flow.backend].backend;
            const auto number = numbers.find(backend.address);
            if (backend.state == Backend::removed || core.flows.find(flow.key))
                return;
            if (number == numbers.end() || !is_ours(flow.key.destination_address()) ||
                core.flows.full()) {
                ++lost;
                return;
            }
            flow.backend = number->second;
            flow.epoch = UINT32_MAX;
            flow.ambiguous = false;
            attach(core, *core.flows.insert(flow));
        };
        // Of flows whose replies look alike, the one that had them must claim them first.
        for (const bool ambiguous : {false, true})
            old_core->flows.for_each([&](const Flow &flow) {
                if (flow.ambiguous == ambiguous)
                    take(flow);
            });
    }
    return lost;
}

template <typename Version>
size_t VersionBalancer<Version>::flows() const {
    return sum_over(_cores, [](const Core &core) { return core.flows.size(); });
}

template <typename Version>
uint64_t VersionBalancer<Version>::ambiguous_flows() const {
    return sum_over(_cores, [](const Core &core) { return core.ambiguous_flows; });
}

template <typename Version>
size_t VersionBalancer<Version>::table_bytes() const {
    return sum_over(_cores,
                    [](const Core &core) { return core.flows.bytes() + core.replies.bytes(); });
}

template <typename Version>
bool VersionBalancer<Version>::placed() const {
    return _cores.front()->flows.placed();
}

template <typename Version>
std::string VersionBalancer<Version>::table(uint32_t now) const {
    std::vector<BackendReport> backends = _backends.report();
    std::string lines;
    for (const auto &core : _cores)
        core->flows.for_each([&](const Flow &flow) {
            if (flow.backend >= backends.size()) // it was added a moment ago
                backends = _backends.report();
            lines +=
                concat(format_flow(flow.key), ' ', backends[flow.backend].backend.address.text(),
                       ' ', state_name(flow.state), ' ', now - std::min(now, flow.seen), '\n');
        });
    return lines;
}

template class VersionBalancer<Ipv4>;
template class VersionBalancer<Ipv6>;

} // namespace nearslice
