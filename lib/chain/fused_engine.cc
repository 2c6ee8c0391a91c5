#include "chain/fused_engine.hh"

namespace nearslice {
namespace {

constexpr uint16_t no_backend = VersionBalancer<Ipv4>::no_backend;
constexpr unsigned tickets_for_an_owner = 2048;

/// Returns whether a packet of a TCP or UDP flow is one that the fast path cannot read: a fragment,
/// or one with IP options.
bool is_unkeyed(const Ipv4Header *ip, const FlowKey &key) {
    return key == FastPathPacket::no_key && ip->version() == 4 && ip->is_tcp_or_udp();
}

Positions from(unsigned i, const Burst &burst) {
    return burst.all() & -position(i);
}

} // namespace

/// All that a burst needs besides its sessions. A loop over packets keeps a copy in registers.
struct FusedEngine::Moment {
    /// Returns what a note has besides the number of its backend. It is never 0. The two versions
    /// must have been current together, or another pair could have the same sum.
    static uint32_t versions_of(uint32_t routes_version, const Schedule &schedule) {
        return ((routes_version + schedule.version()) * 2 + 1) * Schedule::max_backends;
    }

    Note note_for(const Session &session, Endpoint outside, uint16_t backend) const {
        return {versions | backend,
                ChecksumChange::of_hop(session.key, outside, backends[backend])};
    }

    /// Returns whether the session's note is all that the packet needs.
    [[gnu::always_inline]] bool suffices(const Session &session, Ipv4Header *ip) const {
        return __builtin_expect(!session.needs_update(FastPathPacket(ip).state_flags(), now) &&
                                    (session.note.versions_and_backend ^ versions) <
                                        Schedule::max_backends &&
                                    ip->ttl > 1,
                                1);
    }

    [[gnu::always_inline]] void rewrite(Ipv4Header *ip, const Session &session, Note note) const {
        FastPathPacket(ip).hop(addresses[session.address_index], session.public_port,
                               backends[note.versions_and_backend ^ versions], note.change);
    }

    unsigned core;
    uint32_t now;
    uint32_t versions;
    const uint32_t *addresses; ///< the public ones
    const uint32_t *backends;
};

FusedEngine::FusedEngine(const RouteTable &routes, Napt &napt, Balancer &balancer,
                         const Handover *handover)
    : _routes(routes), _napt(napt), _balancer(balancer.ipv4()), _handover(handover),
      _cores(napt.ownership().cores()) {
    if (!handover)
        return;
    for (Core &core : _cores) {
        core.tickets.resize(_cores.size() * tickets_for_an_owner);
        core.awaited.reserve(Burst::capacity + 2 * _cores.size());
        core.unkeyed.resize(_cores.size(), {Ticket::awaited}); // a hot-swap may bring some along
        for (unsigned owner = 0; owner < _cores.size(); ++owner)
            core.awaited.emplace_back(owner, &core.unkeyed[owner]);
    }
}

Positions FusedEngine::forward(unsigned core, Burst &burst, uint64_t now_ms) {
    uint32_t routes_version = 0;
    const Schedule *schedule = nullptr;
    do {
        routes_version = _routes.version();
        schedule = &_balancer.catch_up(core);
    } while (routes_version != _routes.version());
    const Moment moment = {core, FlowEngine::seconds(now_ms),
                           Moment::versions_of(routes_version, *schedule),
                           _napt.config().addresses.data(), schedule->ipv4_addresses().data()};
    _napt.tables(core).read_mailbox([&](Session &session) { leave_note(moment, session); });
    return _handover ? forward_by_owner(moment, burst) : forward_own(moment, burst);
}

/// Leaves a note for the core that receives the flow's requests.
void FusedEngine::leave_note(const Moment &moment, Session &session) {
    const Endpoint outside = _napt.tables(moment.core).outside_of(session);
    const uint16_t backend = _balancer.settled_backend(
        moment.core, FlowKey::of(outside, session.key.destination()), moment.now);
    if (backend != no_backend &&
        _routes.lookup(net32(session.key.destination_address())).output == 0)
        session.note = moment.note_for(session, outside, backend);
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
    auto [keys, hashes, sessions] = BurstLookup<Session>(table, burst);
    Positions known = 0;
    Positions left = 0;
    for (unsigned i = 0, size = burst.size; i < size; ++i) {
        Ipv4Header *ip = burst.ip[i];
        Session *session = sessions[i];
        if (__builtin_expect(!(session->key == keys[i]), 0)) {
            if (is_unkeyed(ip, keys[i]) && ip->is_tcp()) { // it may change the state of any flow
                left |= from(i, burst);
                break;
            }
            if (keys[i] == FastPathPacket::no_key ||
                !(session = sessions[i] = table.find(keys[i]))) {
                left |= position(i);
                continue;
            }
        }
        if (moment.suffices(*session, ip)) {
            moment.rewrite(ip, *session, session->note);
        } else if (FastPathPacket(ip).state_flags() & tcp_syn) { // it may get another backend
            left |= from(i, burst);
            break;
        } else {
            session->note = {}; // so that the flow's later packets wait for this one
            known |= position(i);
        }
    }
    return known ? left | ask_the_engines(moment.core, shared_moment, burst, sessions, known)
                 : left;
}

/// Returns whether none of a burst of another core's packets may stay here, because it might
/// overtake one that is handed over, or because that core is behind with its mailboxes.
bool FusedEngine::must_hand_over_all(unsigned owner, Core &core, const Burst &burst,
                                     const Burst::Column<FlowKey> &keys) {
    for (unsigned i = 0; i < burst.size; ++i)
        if (is_unkeyed(burst.ip[i], keys[i])) {
            core.awaited.emplace_back(owner, &core.unkeyed[owner]);
            return true;
        }
    return !core.unkeyed[owner].is_served(*_handover, owner) ||
           _napt.tables(owner).mailbox().is_crowded() || _balancer.is_crowded(owner);
}

Positions FusedEngine::forward_for(unsigned owner, const Moment &shared_moment, Burst &burst) {
    const Moment moment = shared_moment;
    NaptTables &tables = _napt.tables(owner);
    Core &core = _cores[moment.core];
    Ticket *const tickets = &core.tickets[size_t{owner} * tickets_for_an_owner];
    auto [keys, hashes, sessions] = BurstLookup<Session>(tables.sessions(), burst);
    Burst::Column<Session> copies;
    bool trusts_notes = !tables.mailbox().is_unsettled();
    Positions known = 0;
    Positions left = must_hand_over_all(owner, core, burst, keys) ? burst.all() : 0;
    for (unsigned i = 0, size = left ? 0 : burst.size; i < size; ++i) {
        Ipv4Header *ip = burst.ip[i];
        Ticket &ticket = tickets[hashes[i] % tickets_for_an_owner];
        const bool goes_direct =
            tables.sessions().copy_concurrent(keys[i], sessions[i], copies[i]) &&
            ticket.is_served(*_handover, owner);
        if (goes_direct && trusts_notes && moment.suffices(copies[i], ip)) {
            moment.rewrite(ip, copies[i], copies[i].note);
        } else if (goes_direct && !(FastPathPacket(ip).state_flags() & tcp_syn)) {
            trusts_notes &= !(FastPathPacket(ip).state_flags() & tcp_rst);
            sessions[i] = &copies[i];
            known |= position(i);
        } else {
            ticket.state = Ticket::awaited;
            left |= position(i);
        }
    }
    if (known)
        left |= ask_the_engines(owner, shared_moment, burst, sessions, known);
    for_each_position(left, [&, &hashes = hashes](unsigned i) {
        core.awaited.emplace_back(owner, &tickets[hashes[i] % tickets_for_an_owner]);
    });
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
    const bool asks_for_notes = tables.mailbox().is_empty(); // else the owner may not be reading
    Burst routed = burst.select(known);
    Burst::Column<NextHop> hops;
    _routes.lookup(routed, hops);

    Burst::Column<FlowKey> translated;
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
        if (backend == no_backend) {
            left |= position(i);
            return;
        }
        const Note note = moment.note_for(session, tables.outside_of(session), backend);
        if (owner == moment.core) {
            session.update(flags, true, moment.now);
            session.note = flags ? Note{} : note;
        } else if (asks_for_notes &&
                   session.note.versions_and_backend != note.versions_and_backend) {
            tables.mailbox().post({session.key, requests, flags, moment.now});
        } else {
            tables.mailbox().offer({session.key, requests, flags, moment.now}, session.state,
                                   session.seen());
        }
        moment.rewrite(burst.ip[i], session, note);
    });
    return left;
}

} // namespace nearslice
