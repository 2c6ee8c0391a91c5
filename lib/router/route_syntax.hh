// One route as text, in the forms that people and their tools write. docs/routes.md lists them.
#pragma once

#include "router/routes.hh"

namespace nearslice {

/// Pass this as `outputs` where the routes are not yet for any element.
inline constexpr unsigned any_outputs = UINT16_MAX + 1;

/// Parses a route that stands alone, as in a handler. A blank text or a comment gives nothing. Its
/// output must be below `outputs`.
std::optional<Route> parse_route(std::string_view text, unsigned outputs);

// The rest is for the reader of whole files. All texts are in lower case.

struct RouteText {
    Route route;

    /// This is false for a line of `ip route` that ordinary packets do not follow: one of another
    /// table than main, or for one type of service or source.
    bool in_main_table = true;

    /// A word that is all that follows the prefix. It is the output, or else an AS number, and only
    /// the rest of the file can tell. The route does not have it yet.
    std::string_view lone_number{};
};

std::string_view without_comment(std::string_view line);
std::vector<std::string_view> words_of(std::string_view text);

/// Parses a text that has no comment. It gives nothing if that is blank.
std::optional<RouteText> parse_route_text(std::string_view text, unsigned outputs);

/// Parses `ADDRESS/LENGTH`, `ADDRESS/NETMASK`, `default`, or the address of one host.
Route parse_prefix(std::string_view word);
IpAddress parse_gateway(std::string_view word);
uint16_t parse_output(std::string_view word, unsigned outputs);
uint32_t parse_metric(std::string_view word);

/// Makes a route that was written as `default` the default route of its gateway's version.
void follow_gateways_version(Route &route);

/// Returns whether a word names an AS, or several, and is too high for any likely output.
bool looks_like_as_number(std::string_view word, unsigned outputs);

} // namespace nearslice
