// IPv4 routes as text, and made-up tables for experiments.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nearslice {

/// Addresses are in host order.
struct Route {
    /// The output of a blackhole: packets are dropped as if there were no route.
    static constexpr uint16_t nowhere = UINT16_MAX;

    uint32_t prefix = 0;
    uint8_t length = 0;
    uint32_t gateway = 0; ///< 0: the destination is on the link
    uint16_t output = 0;
    uint32_t metric = 0; ///< from `ip route`: in a file, a route never replaces one of lower metric

    /// This is false for a line of `ip route` that ordinary IPv4 packets do not follow: one of
    /// another table than main, for one type of service, or for IPv6.
    bool in_main_table = true;

    /// Tells prefixes apart, and orders them by address and then by length.
    uint64_t key() const { return uint64_t{prefix} << 8 | length; }
};

/// Pass this as `outputs` where the routes are not yet for any element.
inline constexpr unsigned any_outputs = UINT16_MAX + 1;
inline constexpr unsigned max_generated_routes = 1'000'000;

/// Parses `PREFIX [GATEWAY] [OUTPUT]`, or a line of `ip route`; docs/formats.md has the grammar.
/// A blank line or a comment gives nothing. OUTPUT must be below `outputs`.
std::optional<Route> parse_route(std::string_view line, unsigned outputs);

struct RoutesFile {
    std::vector<Route> routes; ///< one for each prefix, in the order of their first lines
    std::string warning;       ///< a sentence on the lines that were left out, if any were
};

/// Reads a plain or compressed file. A bad line is named by number.
RoutesFile read_routes(const std::string &path, unsigned outputs);

std::string format_prefix(const Route &route);
/// Formats a route as parse_route() reads it. Click's own lookup elements do too, blackholes aside.
std::string format_route(const Route &route);

/// Returns `count` distinct public prefixes with the lengths of a BGP table, and a default route.
/// They are the same on every call, and all lead to output 0.
std::vector<Route> generate_routes(unsigned count);

/// Reads the routes of `path`, or generates `count` of them if it is empty.
inline RoutesFile read_or_generate_routes(const std::string &path, unsigned count,
                                          unsigned outputs) {
    return path.empty() ? RoutesFile{generate_routes(count), ""} : read_routes(path, outputs);
}

/// Returns the routes that hold, by prefix and then by length. Of two for one prefix, that is the
/// later.
std::vector<Route> sorted_routes(std::vector<Route> routes);

} // namespace nearslice
