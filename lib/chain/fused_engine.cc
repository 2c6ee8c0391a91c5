#include "chain/fused_engine.hh"

namespace nearslice {
namespace {

constexpr unsigned tickets_for_an_owner = 4096;

/// Returns whether a packet that the fast path cannot read may change the state of a connection.
/// The packets behind it must then follow it, so that the engines see all in order.
bool is_odd_tcp(const Ipv4Header *ip, const FlowKey &key) {
    return key == FastPathPacket::no_key && ip->version() == 4 && ip->is_tcp();
}

Positions from(unsigned i, const Burst &burst) {
    return burst.all() & -position(i);
}

} // namespace

/// All that a burst needs besides its sessions. A loop over packets keeps a copy in registers.
struct FusedEngine::Moment {
    /// A note is `versions` plus the number of a backend, and so never 0.
    static uint32_t versions_of(const RouteTable &routes, const Schedule &schedule) {
        return ((routes.version() + schedule.version()) * 2 + 1) * Schedule::max_backends;
    }

    [[gnu::always_inline]] void rewrite(FastPathPacket packet, const Session &session,
                                        unsigned backend) const {
        packet.forward(addresses[session.address_index], session.public_port, session.change,
                       Ipv4::address_of(backends[backend].address));
    }

    unsigned core;
    uint32_t now;
    uint32_t versions;
    const uint32_t *addresses;
    const Backend *backends;
};

FusedEngine::FusedEngine(const RouteTable &routes, Napt &napt, Balancer &balancer,
                         const Handover *handover)
    : _routes(routes), _napt(napt), _balancer(balancer.ipv4()), _handover(handover),
      _cores(napt.ownership().cores()) {
    for (Core &core : _cores) {
        core.tickets.resize(handover ? _cores.size() * tickets_for_an_owner : 0);
        core.awaited.reserve(Burst::capacity);
    }
}

Positions FusedEngine::forward(unsigned core, Burst &burst, uint64_t now_ms) {
    _napt.tables(core).read_mailbox();
    const Schedule &schedule = _balancer.catch_up(core);
    const Moment moment = {core, FlowEngine::seconds(now_ms),
                           Moment::versions_of(_routes, schedule), _napt.config().addresses.data(),
                           schedule.backends().data()};
    return _handover ? forward_by_owner(moment, burst) : forward_own(moment, burst);
}

Positions FusedEngine::forward_by_owner(const Moment &moment, Burst &burst) {
    const Ownership &ownership = _napt.ownership();
    Positions left = 0;
    for (Positions waiting = burst.all(); waiting;) {
        const unsigned owner = ownership.of_host(burst.ip[__builtin_ctzll(waiting)]->source);
        Positions owned = 0;
        for_each_position(waiting, [&](unsigned i) {
            owned |= Positions{ownership.of_host(burst.ip[i]->source) == owner} << i;
        });
        waiting &= ~owned;
        Burst part = burst.select(owned);
        Positions left_of_part =
            owner == moment.core ? forward_own(moment, part) : forward_for(owner, moment, part);
        for (; left_of_part; left_of_part >>= 1, owned &= owned - 1)
            left |= (left_of_part & 1) << __builtin_ctzll(owned);
    }
    return left;
}

Positions FusedEngine::forward_own(const Moment &shared_moment, Burst &burst) {
    const Moment moment = shared_moment;
    const FlowTable<Session> &table = _napt.tables(moment.core).sessions();
    auto [keys, sessions] = BurstLookup<Session>(table, burst);
    Positions known = 0;
    Positions left = 0;
    for (unsigned i = 0, size = burst.size; i < size; ++i) {
        Ipv4Header *ip = burst.ip[i];
        Session *session = sessions[i];
        if (__builtin_expect(!(session->key == keys[i]), 0)) {
            if (is_odd_tcp(ip, keys[i])) {
                left |= from(i, burst);
                break;
            }
            if (keys[i] == FastPathPacket::no_key ||
                !(session = sessions[i] = table.find(keys[i]))) {
                left |= position(i);
                continue;
            }
        }
        const FastPathPacket packet(ip);
        const uint32_t backend = session->note ^ moment.versions;
        if (__builtin_expect(!session->needs_update(packet.state_flags(), moment.now) &&
                                 backend < Schedule::max_backends && ip->ttl > 1,
                             1)) {
            moment.rewrite(packet, *session, backend);
        } else if (packet.state_flags() & tcp_syn) { // the flow may get another backend
            left |= from(i, burst);
            break;
        } else {
            session->note = 0; // so that the flow's later packets wait for this one
            known |= position(i);
        }
    }
    return known ? left | ask_the_engines(moment.core, shared_moment, burst, sessions, known)
                 : left;
}

Positions FusedEngine::forward_for(unsigned owner, const Moment &moment, Burst &burst) {
    Core &core = _cores[moment.core];
    const FlowTable<Session> &table = _napt.tables(owner).sessions();
    auto [keys, sessions] = BurstLookup<Session>(table, burst);
    const auto ticket_of = [&, &keys = keys](unsigned i) -> Ticket & {
        return core.tickets[owner * tickets_for_an_owner +
                            scale(keys[i].hash(fixed_hasher), tickets_for_an_owner)];
    };
    Burst::Column<Session> copies;
    Positions known = 0;
    for (unsigned i = 0; i < burst.size && !is_odd_tcp(burst.ip[i], keys[i]); ++i) {
        Ticket &ticket = ticket_of(i);
        if (ticket.state == Ticket::issued && _handover->has_served(owner, ticket.number))
            ticket.state = Ticket::served;
        const std::optional<Session> session = table.find_concurrent(keys[i], sessions[i]);
        if (session && ticket.state == Ticket::served &&
            !(FastPathPacket(burst.ip[i]).state_flags() & tcp_syn)) {
            sessions[i] = &(copies[i] = *session);
            known |= position(i);
        } else {
            ticket.state = Ticket::awaited;
        }
    }
    const Positions left =
        (burst.all() & ~known) | ask_the_engines(owner, moment, burst, sessions, known);
    for_each_position(left, [&](unsigned i) { core.awaited.emplace_back(owner, &ticket_of(i)); });
    return left;
}

void FusedEngine::note_handovers(unsigned core) {
    for (const auto &[owner, ticket] : _cores[core].awaited)
        *ticket = {Ticket::issued, _handover->ticket(owner)};
    _cores[core].awaited.clear();
}

/// Forwards the packets that have a session but no use for its note. Returns those that it cannot.
[[gnu::noinline]] Positions FusedEngine::ask_the_engines(unsigned owner, const Moment &moment,
                                                         Burst &burst, const Sessions &sessions,
                                                         Positions known) {
    NaptTables &tables = _napt.tables(owner);
    Burst routed = burst.select(known);
    Burst::Column<NextHop> hops;
    _routes.lookup(routed, hops);

    Keys translated;
    Burst::Column<uint8_t> tcp_flags;
    unsigned count = 0;
    for_each_position(known, [&](unsigned i) {
        const Session &session = *sessions[i];
        translated[count] = hops[count].output == 0 && burst.ip[i]->ttl > 1 && !session.hairpins
                                ? FlowKey::of(tables.outside_of(session), session.key.destination())
                                : FastPathPacket::no_key;
        tcp_flags[count++] = FastPathPacket(burst.ip[i]).state_flags();
    });
    const Burst::Column<uint16_t> backends =
        _balancer.follow(moment.core, owner, translated, tcp_flags, count, moment.now);

    Positions left = 0;
    count = 0;
    for_each_position(known, [&](unsigned i) {
        Session &session = *sessions[i];
        const uint8_t flags = tcp_flags[count];
        const uint16_t backend = backends[count++];
        if (backend == VersionBalancer<Ipv4>::no_backend) {
            left |= position(i);
            return;
        }
        if (owner == moment.core) {
            session.update(flags, true, moment.now);
            session.note = flags ? 0 : moment.versions | backend;
        } else {
            tables.mailbox().offer({session.key, requests, flags, moment.now}, session.state,
                                   session.seen());
        }
        moment.rewrite(FastPathPacket(burst.ip[i]), session, backend);
    });
    return left;
}

} // namespace nearslice
