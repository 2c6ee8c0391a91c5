// A table's IPv4 routes as NIC rules, which mark each packet with its next hop and choose its
// queue. IPv6 matches no rule, and is looked up.
#pragma once

#include "router/routes.hh"

#include <map>

namespace nearslice {

/// The marks that stand for a table's next hops. They start at a digest of the whole table, so
/// another table's marks are very unlikely to be taken for these. All fit 24 bits.
struct HopMarks {
    /// `routes` has each prefix once, in the order of their keys.
    explicit HopMarks(const std::vector<Route> &routes);

    uint32_t mark_of(const Route &route) const;

    uint32_t first = 0;
    std::vector<std::pair<IpAddress, uint16_t>> hops; ///< gateways and outputs, in order of mark
};

struct NicRule {
    uint32_t prefix;
    uint8_t length;
    uint32_t mark;         ///< 0 for none
    unsigned priority = 0; ///< the lowest number wins; only nested prefixes need different ones
    unsigned queue = 0;
    uint64_t packets = 0; ///< of the traffic that the queues were balanced by
    unsigned group = 0;
    bool jumps = false; ///< to group 1, instead of choosing a queue

    /// Returns the rule in testpmd's syntax, without `flow create PORT`.
    std::string text() const;
};

/// Packets by destination address, in host order.
using Destinations = std::map<uint32_t, uint64_t>;

/// Returns rules for `routes`, in the order in which to install them, over `queues`. With
/// `traffic`, each queue gets about as many of its packets, and busy prefixes are divided to that
/// end. Without, each gets about as many prefixes, and a part of the default route. Throws
/// InputError for more routes than `max_rules`.
std::vector<NicRule> make_rules(const std::vector<Route> &routes,
                                const std::vector<unsigned> &queues, const Destinations &traffic,
                                size_t max_rules);

/// Returns why a DPDK driver cannot mark packets by these rules, or an empty text if it can.
std::string why_no_marks(const std::string &driver);

} // namespace nearslice
