#include "napt/napt_tables.hh"

namespace nearslice {

NaptTables::NaptTables(const NaptConfig &config, const Ownership &ownership, PortPool &ports,
                       unsigned core, const TableLocation &location)
    : _config(config), _sorted_addresses(config.addresses), _sessions(config.capacity, location),
      _mappings(config.capacity + config.forwards.size(), {location.cpu}),
      _reverse_mappings(config.capacity + config.forwards.size(), {location.cpu}),
      _filter_entries(config.filtering == Filtering::address_dependent ? config.capacity : 0,
                      {location.cpu}),
      _ports(ports), _core(core) {
    std::sort(_sorted_addresses.begin(), _sorted_addresses.end());
    for (const auto &[outside, inside] : config.forwards)
        if (ownership.of_host(inside.address()) == core) {
            const auto index =
                std::find(config.addresses.begin(), config.addresses.end(), outside.address()) -
                config.addresses.begin();
            map(inside, {static_cast<uint16_t>(index), outside.port()}, true);
        }
}

Endpoint NaptTables::outside_of(const Mapping &mapping) const {
    return Endpoint::of(_config.addresses[mapping.lease.address_index], mapping.lease.port,
                        mapping.key.protocol());
}

std::optional<Endpoint> NaptTables::outside_of(Endpoint inside) const {
    const Mapping *mapping = _mappings.find(inside);
    return mapping ? std::optional(outside_of(*mapping)) : std::nullopt;
}

NaptTables::Mapping *NaptTables::map(Endpoint inside, PortPool::Lease lease, bool forwarded) {
    Mapping *mapping = _mappings.insert(inside, [&](Mapping &made) {
        made.lease = lease;
        made.users = forwarded;
    });
    _reverse_mappings.insert(outside_of(*mapping), [&](ReverseMapping &made) {
        made.inside_bits = inside.bits;
        made.forwarded = forwarded;
    });
    return mapping;
}

Session *NaptTables::open(const FlowKey &key, uint8_t tcp_flags, uint32_t now, Verdict &refusal) {
    constexpr uint32_t slots_to_search = 16;
    if (Session *session = try_to_open(key, tcp_flags, now, refusal))
        return session;
    _sessions.sweep(slots_to_search, [&](const Session &old) { return reclaim(old, now); });
    return try_to_open(key, tcp_flags, now, refusal);
}

Session *NaptTables::try_to_open(const FlowKey &key, uint8_t tcp_flags, uint32_t now,
                                 Verdict &refusal) {
    const auto refuse = [&](Verdict reason) {
        refusal = reason;
        return nullptr;
    };
    Mapping *mapping = _mappings.find(key.source());
    if (!mapping && _config.syn_only && key.protocol() == protocol_tcp &&
        !is_opening_syn(tcp_flags))
        return refuse(Verdict::not_syn);
    if (_sessions.full())
        return refuse(Verdict::table_full);
    if (!mapping) {
        PortPool::Allocation port;
        if (!_ports.allocate(_core, key.source(), port))
            return refuse(Verdict::no_free_port);
        _reverse_mappings.prefetcher()(Endpoint::of(_config.addresses[port.lease.address_index],
                                                    port.coming_port, key.protocol()));
        mapping = map(key.source(), port.lease, false);
    }
    return add_session(key, *mapping, first_state(key.protocol(), tcp_flags), now);
}

bool NaptTables::adopt(const Session &old, Endpoint outside,
                       std::vector<std::pair<Endpoint, unsigned>> &taken) {
    Mapping *mapping = _mappings.find(old.key.source());
    if (_sessions.full() || (mapping && !(outside_of(*mapping) == outside)))
        return false;
    if (!mapping) {
        const std::optional<PortPool::Lease> lease = _ports.lease_of(outside);
        if (!lease)
            return false;
        mapping = map(old.key.source(), *lease, false);
        taken.emplace_back(outside, _core);
    }
    return add_session(old.key, *mapping, old.state, old.seen());
}

Session *NaptTables::add_session(const FlowKey &key, Mapping &mapping, FlowState state,
                                 uint32_t seen) {
    ++mapping.users;
    if (_config.filtering == Filtering::address_dependent) {
        const FlowKey permitted = filter_key(key.source(), key.destination());
        FilterEntry *filter_entry = _filter_entries.find(permitted);
        ++(filter_entry ? filter_entry : _filter_entries.insert({permitted, 0}))->sessions;
    }
    const bool hairpins = outbound_verdict(key.destination_address()) == Verdict::hairpin;
    return _sessions.insert(key, [&](Session &session) {
        session.note = {};
        session.last_seen = seen | Session::unstable;
        session.public_port = mapping.lease.port;
        session.address_index = mapping.lease.address_index;
        session.state = state;
        session.hairpins = hairpins;
    });
}

Verdict NaptTables::outbound_verdict(uint32_t destination) const {
    return _config.hairpins && std::binary_search(_sorted_addresses.begin(),
                                                  _sorted_addresses.end(), destination)
               ? Verdict::hairpin
               : Verdict::pass;
}

bool NaptTables::passes_filter(const ReverseMapping &reverse, Endpoint peer) const {
    if (reverse.forwarded || _config.filtering == Filtering::endpoint_independent)
        return true;
    if (_config.filtering == Filtering::address_dependent)
        return _filter_entries.find_concurrent(filter_key(reverse.inside(), peer)).has_value();
    return _sessions.find_concurrent(FlowKey::of(reverse.inside(), peer)).has_value();
}

/// Returns whether the session has expired, and if so removes all that depends on it.
bool NaptTables::reclaim(const Session &session, uint32_t now) {
    if (!_config.timeouts.expired(session.state, session.seen(), now))
        return false;
    const Endpoint inside = session.key.source();
    if (_config.filtering == Filtering::address_dependent)
        if (FilterEntry *filter_entry =
                _filter_entries.find(filter_key(inside, session.key.destination()));
            filter_entry && --filter_entry->sessions == 0)
            _filter_entries.erase(filter_entry->key);
    _reverse_mappings.prefetcher()(outside_of(session));
    if (Mapping *mapping = _mappings.find(inside); mapping && --mapping->users == 0) {
        _ports.release(mapping->lease, inside.protocol());
        _reverse_mappings.erase(outside_of(session));
        _mappings.erase(inside);
    }
    return true;
}

bool NaptTables::expire(uint64_t now_ms) {
    const auto now = static_cast<uint32_t>(now_ms / 1000);
    read_mailbox();
    return _sessions.sweep_on_schedule(now_ms, _config.timeouts.sweep_period_ms(),
                                       [&](const Session &old) { return reclaim(old, now); });
}

size_t NaptTables::bytes() const {
    return _sessions.bytes() + _mappings.bytes() + _reverse_mappings.bytes() +
           _filter_entries.bytes();
}

} // namespace nearslice
