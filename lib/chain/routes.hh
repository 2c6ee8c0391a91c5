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
};

/// The size of the table in the CacheDirector paper's service chain.
inline constexpr unsigned default_route_count = 3120;

/// Parses `PREFIX [GATEWAY] [OUTPUT]`, or a line of `ip route`; docs/formats.md has the grammar.
/// A blank line or a comment gives nothing. OUTPUT must be below `outputs`.
std::optional<Route> parse_route(std::string_view line, unsigned outputs);

/// Reads a plain or compressed file. A bad line is named by number.
std::vector<Route> read_routes(const std::string &path, unsigned outputs);

/// In the form that parse_route() reads, as do Click's own lookup elements, blackholes aside.
std::string format_route(const Route &route);

/// `count` distinct public prefixes with the lengths of a BGP table, and a default route. They are
/// the same on every call, and all lead to output 0.
std::vector<Route> generate_routes(unsigned count);

/// The routes of `path`, or the default number of generated ones if it is empty.
inline std::vector<Route> routes_or_default(const std::string &path, unsigned outputs) {
    return path.empty() ? generate_routes(default_route_count) : read_routes(path, outputs);
}

} // namespace nearslice
