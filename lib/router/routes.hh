// Routes of IPv4 and IPv6, and made-up tables for experiments.
#pragma once

#include "net/ip_address.hh"

#include <vector>

namespace nearslice {

struct Route {
    /// The output of a blackhole: packets are dropped as if there were no route.
    static constexpr uint16_t nowhere = UINT16_MAX;

    /// Tells prefixes apart, and orders them by version, by address and then by length.
    using Key = std::pair<IpAddress, uint8_t>;

    IpAddress prefix;
    uint8_t length = 0;
    IpAddress gateway{}; ///< of either version; unspecified if the destination is on the link
    uint16_t output = 0;
    uint32_t metric = 0; ///< in a file, a route never replaces one of lower metric

    Key key() const { return {prefix, length}; }
};

inline constexpr unsigned max_generated_routes = 1'000'000;

std::string format_prefix(const Route &route);
/// Formats a route as parse_route() reads it. Click's own lookup elements do too, blackholes aside.
std::string format_route(const Route &route);

/// Returns `count` distinct public IPv4 prefixes with the lengths of a BGP table, a fifth as many
/// of IPv6 but at most 2,000, and a default route of each version. They are the same on every call,
/// and all lead to output 0.
std::vector<Route> generate_routes(unsigned count);

/// Returns the routes that hold, in the order of their keys. Of two for one prefix, that is the
/// later.
std::vector<Route> sorted_routes(std::vector<Route> routes);

} // namespace nearslice
