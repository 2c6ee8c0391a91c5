// NAPT and balancer as the RFCs and the manual pages describe them, in maps of tuples.
#pragma once

#include "napt/napt_config.hh"
#include "support.hh"

#include <map>
#include <set>

namespace nearslice {

/// The timers of RFC 4787, 5382 and 5508 and the states of RFC 7857.
struct ModelFlow {
    uint8_t protocol = 0;
    uint32_t seen = 0;
    bool transitory = false;
    std::set<bool> finished{}; ///< the directions that have sent a FIN
    bool reset = false;

    bool closed() const { return finished.size() == 2; }
    bool ended() const { return closed() || reset; }

    void note(uint8_t flags, std::set<bool> directions, uint32_t now, bool is_first) {
        seen = now;
        if (flags & 4) {
            if (!closed())
                finished.clear();
            transitory = reset = !closed();
        } else if (flags == 2 || (flags == 18 && directions.count(true))) {
            if (is_first || ended())
                *this = {protocol, now, true};
        } else {
            transitory = reset = false;
            if (flags & 1)
                finished.merge(directions);
        }
    }

    bool expired(uint32_t now) const {
        return now - seen > (protocol == 1            ? 60U
                             : protocol == 17         ? 300U
                             : transitory || closed() ? 240U
                                                      : 7440U);
    }
};

template <typename Map, typename Predicate>
void erase_where(Map &map, Predicate doomed) {
    for (auto entry = map.begin(); entry != map.end();)
        entry = doomed(*entry) ? map.erase(entry) : std::next(entry);
}

/// One end of a flow, with the other zero.
inline Tuple source_of(const Tuple &tuple) {
    return {tuple.source, tuple.source_port, 0, 0, tuple.protocol};
}

inline Tuple with_source(Tuple tuple, const Tuple &source) {
    tuple.source = source.source;
    tuple.source_port = source.source_port;
    return tuple;
}

/// IPv6 passes untranslated and unfiltered.
struct ModelNapt {
    Filtering filtering;
    std::map<Tuple, ModelFlow> flows{};
    std::map<Tuple, Tuple> mappings{}; ///< inside to public

    /// A new mapping may have any free public endpoint, so the model takes the one `offered`.
    Tuple outbound(const Tuple &tuple, uint8_t flags, uint32_t now, const Tuple &offered) {
        if (tuple.ipv6)
            return tuple;
        if (!mappings.count(source_of(tuple))) {
            EXPECT_FALSE(inside_of(offered)) << "a public port was given out twice";
            mappings[source_of(tuple)] = source_of(offered);
        }
        const auto [flow, is_first] = flows.try_emplace(tuple, ModelFlow{tuple.protocol});
        flow->second.note(flags, {true}, now, is_first);
        return with_source(tuple, mappings[source_of(tuple)]);
    }

    std::optional<Tuple> inside_of(const Tuple &translated) const {
        if (translated.ipv6)
            return translated;
        for (const auto &[inside, outside] : mappings)
            if (outside == source_of(translated))
                return with_source(translated, inside);
        return std::nullopt;
    }

    bool passes_filter(const Tuple &inside) const {
        return inside.ipv6 || std::any_of(flows.begin(), flows.end(), [&](const auto &flow) {
                   const Tuple &known = flow.first;
                   return source_of(known) == source_of(inside) &&
                          (filtering == Filtering::endpoint_independent ||
                           (known.destination == inside.destination &&
                            (filtering == Filtering::address_dependent ||
                             known.destination_port == inside.destination_port)));
               });
    }

    void update_inbound(const Tuple &inside, uint8_t flags, uint32_t now) {
        if (inside.protocol == 6 && flows.count(inside))
            flows[inside].note(flags, {false}, now, false);
    }

    void expire(uint32_t now) {
        erase_where(flows, [&](const auto &flow) { return flow.second.expired(now); });
        erase_where(mappings, [&](const auto &mapping) {
            const auto next =
                flows.lower_bound({mapping.first.source, mapping.first.source_port, 0, 0, 0});
            return std::none_of(next, flows.end(), [&](const auto &flow) {
                return source_of(flow.first) == mapping.first;
            });
        });
    }
};

/// Each IP version has a VIP and backends of its own, with the same numbers.
struct ModelBalancer {
    uint32_t vip;
    std::vector<uint32_t> backends;
    std::map<std::pair<unsigned, bool>, unsigned> turns{}; ///< by core and IP version
    std::map<Tuple, std::pair<uint32_t, ModelFlow>> flows{};

    Tuple forward(Tuple tuple, uint8_t flags, uint32_t now, unsigned core) {
        if (tuple.destination != vip)
            return tuple;
        if (!flows.count(tuple) || (flags == 2 && flows[tuple].second.ended()))
            flows[tuple] = {backends[(core + turns[{core, tuple.ipv6}]++) % backends.size()],
                            {tuple.protocol}};
        flows[tuple].second.note(flags, {true}, now, !flows[tuple].second.seen);
        tuple.destination = flows[tuple].first;
        return tuple;
    }

    /// `tuple` is a request's, as its backend saw it.
    void track_reply(const Tuple &tuple, uint8_t flags, uint32_t now) {
        if (const Tuple wanted = undo(tuple); tuple.protocol == 6 && !(wanted == tuple))
            flows[wanted].second.note(flags, {false}, now, false);
    }

    /// A request as it was before it reached us.
    Tuple undo(const Tuple &tuple) const {
        Tuple wanted = tuple;
        wanted.destination = vip;
        return flows.count(wanted) && flows.at(wanted).first == tuple.destination ? wanted : tuple;
    }

    void expire(uint32_t now) {
        erase_where(flows, [&](const auto &flow) { return flow.second.second.expired(now); });
    }
};

} // namespace nearslice
