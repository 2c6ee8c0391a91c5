#include "napt/napt.hh"

#include "base/error.hh"
#include "flow/fast_path.hh"
#include "flow/flow_packet.hh"

#include <utility>

namespace nearslice {
namespace {

Verdict hand_over(Burst &burst, unsigned i, unsigned owner) {
    burst.owner[i] = owner;
    return Verdict::handover;
}

/// Only TCP is kept alive from outside, and only by its own peer (RFC 7857, section 7).
void update_inbound(Session *session, uint8_t tcp_flags, uint32_t now) {
    if (session && session->key.protocol() == protocol_tcp)
        session->update(tcp_flags, false, now);
}

} // namespace

Napt::Napt(NaptConfig config, const std::vector<TableLocation> &locations)
    : FlowEngine(locations.size(), config.capacity, false), _config(std::move(config)),
      _ownership(_config, locations.size()), _ports(_config, _ownership) {
    if (_config.addresses.empty())
        throw InputError("there is no public address: give at least one ADDRESS");
    for (unsigned core = 0; core < locations.size(); ++core)
        _cores.push_back(
            std::make_unique<NaptTables>(_config, _ownership, _ports, core, locations[core]));
}

void Napt::process(unsigned core, Direction direction, Burst &burst, uint64_t now_ms) {
    _cores[core]->read_mailbox();
    if (direction == requests)
        outbound(core, burst, seconds(now_ms));
    else
        inbound(core, burst, seconds(now_ms));
}

void Napt::outbound(unsigned core, Burst &burst, uint32_t now) {
    // Another core's packet finds no session here, so only a miss asks whose it is.
    const auto [keys, hashes, candidates] = BurstLookup<Session>(_cores[core]->sessions(), burst);
    const uint32_t *addresses = _config.addresses.data();
    const unsigned size = burst.size;
    bool prefetched = false;
    for (unsigned i = 0; i < size; ++i) {
        Session *session = candidates[i];
        if (__builtin_expect(!(session->key == keys[i]), 0) &&
            !(session = find_or_open(core, burst, i, keys.data(), prefetched, now)))
            continue;
        FastPathPacket packet(burst.ip[i]);
        if (__builtin_expect(session->needs_update(packet.state_flags(), now), 0)) {
            session->update(packet.tcp_flags(), true, now);
            burst.set_verdict(i, session->verdict());
        }
        const Endpoint outside =
            Endpoint::of(addresses[session->address_index], session->public_port, 0);
        packet.set_source(outside.address(), ChecksumChange::between(keys[i].source(), outside));
        packet.set_source_port(outside.port());
    }
}

/// Returns the session of packet `i`, opening one if need be. It returns null if the packet took
/// the slow path, belongs to another core or was refused, and has then set its verdict.
[[gnu::noinline]] Session *Napt::find_or_open(unsigned core, Burst &burst, unsigned i,
                                              const FlowKey *keys, bool &prefetched, uint32_t now) {
    NaptTables &tables = *_cores[core];
    Session *session = nullptr;
    Verdict verdict = Verdict::pass;
    if (keys[i] == FastPathPacket::no_key) {
        verdict = slow_path(core, requests, burst, i, now);
    } else if (const unsigned owner = _ownership.of_host(burst.ip[i]->source); owner != core) {
        verdict = hand_over(burst, i, owner);
    } else if (!(session = tables.sessions().find(keys[i]))) {
        if (!std::exchange(prefetched, true)) // new flows come in crowds
            std::for_each(keys + i, keys + burst.size,
                          [&](const FlowKey &key) { tables.prefetch_new_flows(key); });
        session = tables.open(keys[i], FastPathPacket(burst.ip[i]).tcp_flags(), now, verdict);
    }
    if (!session)
        burst.set_verdict(i, verdict);
    return session;
}

void Napt::inbound(unsigned core, Burst &burst, uint32_t now) {
    const NaptTables &tables = *_cores[core];
    const auto prefetch_reverse = tables.reverse_mappings().prefetcher();
    const auto prefetch_session = tables.sessions().prefetcher();
    const unsigned size = burst.size;
    Burst::Column<FlowKey> keys;
    Burst::Column<uint32_t> hashes;
    Burst::Column<ReverseMapping *> reverse_mappings;
    Burst::Column<Session *> candidates;

    for (unsigned i = 0; i < size; ++i) {
        Ipv4Header *ip = burst.ip[i];
        keys[i] = FastPathPacket::is(ip, burst.bytes[i]) ? FastPathPacket(ip).key()
                                                         : FastPathPacket::no_key;
        hashes[i] = prefetch_reverse(keys[i].destination());
    }
    tables.reverse_mappings().find_candidates(hashes.data(), reverse_mappings.data(), size);
    for (unsigned i = 0; i < size; ++i)
        hashes[i] = prefetch_session(FlowKey::of(reverse_mappings[i]->inside(), keys[i].source()));
    tables.sessions().find_candidates(hashes.data(), candidates.data(), size);

    for (unsigned i = 0; i < size; ++i) {
        const Endpoint outside = keys[i].destination();
        const Endpoint inside = reverse_mappings[i]->inside();
        Session *session = candidates[i];
        if (__builtin_expect(!(reverse_mappings[i]->key == outside &&
                               session->key == FlowKey::of(inside, keys[i].source())),
                             0)) {
            burst.set_verdict(i, slow_path(core, replies, burst, i, now));
            continue;
        }
        FastPathPacket packet(burst.ip[i]);
        if (__builtin_expect(session->needs_update(packet.state_flags(), now), 0))
            update_inbound(session, packet.tcp_flags(), now);
        packet.set_destination(inside.address(), ChecksumChange::between(outside, inside));
        packet.set_destination_port(inside.port());
    }
}

[[gnu::noinline]] Verdict Napt::slow_path(unsigned core, Direction direction, Burst &burst,
                                          unsigned i, uint32_t now) {
    Ipv4Header *ip = burst.ip[i];
    if (ip->version() == 6) {
        burst.met_ipv6 = true;
        return burst.bytes[i] < sizeof(Ipv6Header) ? Verdict::bad_ip_header : Verdict::pass;
    }
    if (const Verdict verdict = check_protocol(ip, burst.bytes[i]); verdict != Verdict::pass)
        return verdict;
    // A datagram's fragments must meet, and only the addresses are in all of them.
    if (ip->is_fragment() && _ownership.of_host(ip->source) != core)
        return hand_over(burst, i, _ownership.of_host(ip->source));
    Fragments &fragments = this->fragments(core, direction);
    if (ip->is_later_fragment())
        return fragments.translate_later(burst.handle[i], ip, burst.bytes[i], now);

    const FlowKey datagram = Fragments::datagram_of(ip);
    FlowPacket packet(ip, burst.bytes[i]);
    Verdict verdict = packet.verdict();
    if (verdict == Verdict::pass) {
        const unsigned owner = direction == requests
                                   ? _ownership.of_host(packet.key().source().address())
                                   : owner_of_public(packet.key().destination());
        if (owner != core && !ip->is_fragment())
            return hand_over(burst, i, owner);
        verdict = direction == requests ? translate_outbound(*_cores[core], packet, ip, now)
                                        : translate_inbound(core, owner, packet, now);
    }
    if (ip->is_fragment()) {
        if (direction == requests && (verdict == Verdict::pass || verdict == Verdict::hairpin))
            fragments.assign_identification(datagram, ip, core, _cores.size(), now);
        fragments.record_first(datagram, ip, verdict, now);
    }
    return verdict;
}

Verdict Napt::translate_outbound(NaptTables &tables, FlowPacket &packet, Ipv4Header *ip,
                                 uint32_t now) {
    const FlowKey &key = packet.key();
    if (packet.is_error()) { // it neither opens nor refreshes anything (RFC 5508, REQ-6)
        const std::optional<Endpoint> outside = tables.outside_of(key.source());
        if (!outside)
            return Verdict::no_mapping;
        packet.set_source(*outside);
        set_addresses(ip, outside->address(), ip->destination);
        return tables.outbound_verdict(ip->destination);
    }
    if (packet.is_icmp_reply())
        return Verdict::no_mapping; // no request can have come in

    Verdict refusal{};
    Session *session = tables.sessions().find(key);
    if (!session && !(session = tables.open(key, packet.tcp_flags(), now, refusal)))
        return refusal;
    session->update(packet.tcp_flags(), true, now);
    packet.set_source(tables.outside_of(*session));
    return session->verdict();
}

unsigned Napt::owner_of_public(Endpoint outside) const {
    const unsigned home = _ownership.of_public(outside);
    for (unsigned step = 0; _ports.has_lent() && step < _cores.size(); ++step)
        if (const unsigned core = (home + step) % _cores.size();
            _cores[core]->reverse_mappings().find_concurrent(outside))
            return core;
    return home;
}

/// A first fragment may be on a core other than its mapping's. It then only reads.
Verdict Napt::translate_inbound(unsigned core, unsigned owner, FlowPacket &packet, uint32_t now) {
    const Endpoint peer = packet.key().source();
    const NaptTables &tables = *_cores[owner];
    const std::optional<ReverseMapping> reverse =
        tables.reverse_mappings().find_concurrent(packet.key().destination());
    if (!reverse)
        return Verdict::no_mapping;
    if (!tables.passes_filter(*reverse, peer))
        return Verdict::filtered;
    if (owner == core && !packet.is_error())
        update_inbound(tables.sessions().find(FlowKey::of(reverse->inside(), peer)),
                       packet.tcp_flags(), now);
    packet.set_destination(reverse->inside());
    return Verdict::pass;
}

size_t Napt::take_flows(Napt &old) {
    take_fragments(old);
    std::vector<std::pair<Endpoint, unsigned>> taken;
    size_t lost = 0;
    for (const auto &old_core : old._cores) {
        old_core->read_mailbox();
        old_core->sessions().for_each([&](const Session &session) {
            const unsigned core = _ownership.of_host(session.key.source().address());
            lost += !_cores[core]->adopt(session, old_core->outside_of(session), taken);
        });
    }
    _ports.withdraw(taken);
    return lost;
}

size_t Napt::flows() const {
    return sum_over(_cores, [](const NaptTables &core) { return core.sessions().size(); });
}

size_t Napt::mappings() const {
    return sum_over(_cores, [](const NaptTables &core) { return core.reverse_mappings().size(); });
}

size_t Napt::table_bytes() const {
    return sum_over(_cores, [](const NaptTables &core) { return core.bytes(); }) + _ports.bytes();
}

std::string Napt::table(uint64_t now_ms) const {
    const uint32_t now = seconds(now_ms);
    std::string lines;
    for (const auto &core : _cores)
        core->sessions().for_each([&](const Session &session) {
            lines += concat(
                format_flow(session.key), ' ', format_endpoint(core->outside_of(session)), ' ',
                state_name(session.state), ' ', now - std::min(now, session.seen()), '\n');
        });
    return lines;
}

} // namespace nearslice
