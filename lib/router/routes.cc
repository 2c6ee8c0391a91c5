#include "router/routes.hh"

#include "base/error.hh"
#include "base/statistics.hh"
#include "base/text.hh"
#include "base/text_file.hh"
#include "net/address.hh"

#include <algorithm>
#include <array>
#include <utility>

namespace nearslice {
namespace {

using Words = std::vector<std::string_view>;

/// Returns the length of a netmask written as an address, if its ones are contiguous.
std::optional<uint32_t> netmask_length(std::string_view text) {
    const std::optional<uint32_t> mask = parse_address(text);
    if (!mask || *mask != netmask(__builtin_popcount(*mask)))
        return std::nullopt;
    return __builtin_popcount(*mask);
}

/// Returns whether a word after a bare address is its netmask. No gateway looks like one.
bool looks_like_netmask(std::string_view word, uint32_t address) {
    const std::optional<uint32_t> value = parse_address(word);
    constexpr uint32_t first_multicast = 0xe0000000;
    return value && (*value >= first_multicast ||
                     (*value ? netmask_length(word).has_value() : address == 0));
}

/// Returns the prefix length, if that is what a number after a bare address is. It could also be
/// the output of a route to one host.
std::optional<uint32_t> length_after(uint32_t address, std::string_view word, unsigned outputs) {
    constexpr uint32_t min_usual_length = 8;
    const std::optional<uint32_t> number = parse_unsigned(word, 32);
    if (!number)
        return std::nullopt;
    const bool has_host_bits = address & ~netmask(*number);
    if (*number < min_usual_length)
        return has_host_bits ? std::nullopt : number;
    if (!has_host_bits && (outputs == any_outputs || *number >= outputs))
        return number;
    const std::string dotted = format_address(address);
    throw InputError(concat(*number), " could be the prefix length or the output: write ", dotted,
                     '/', *number, " for the one, or ", dotted, "/32 ", *number, " for the other");
}

/// Takes the prefix from the front of `words`.
Route take_prefix(Words &words, unsigned outputs) {
    const std::string_view word = words.front();
    words.erase(words.begin());
    if (word == "default")
        return {};

    const size_t slash = word.find('/');
    std::optional<uint32_t> length = 32;
    std::string dotted(word.substr(0, slash));
    if (slash != std::string_view::npos) {
        const std::string_view suffix = word.substr(slash + 1);
        length = parse_unsigned(suffix, 32);
        if (!length && !(length = netmask_length(suffix)))
            throw InputError(quote(word), " has a bad prefix length: give 0 to 32, or a netmask");
        // As in Click, parts that the length does not reach may be left out: 18.26.4/24.
        for (auto parts = std::count(dotted.begin(), dotted.end(), '.') + 1;
             parts < 4 && 8 * parts >= *length; ++parts)
            dotted += ".0";
    }
    const std::optional<uint32_t> address = parse_address(dotted);
    if (!address)
        throw InputError(quote(word), " is not an IPv4 prefix: write it like 192.0.2.0/24");

    if (slash == std::string_view::npos) {
        const std::string_view next = words.empty() ? "" : words.front();
        std::optional<uint32_t> given = length_after(*address, next, outputs);
        if (looks_like_netmask(next, *address) && !(given = netmask_length(next)))
            throw InputError(quote(next), " is not a netmask: its ones must be contiguous");
        if (!given && *address == 0)
            throw InputError("0.0.0.0 has no prefix length: write 0.0.0.0/0 for the default route");
        words.erase(words.begin(), words.begin() + given.has_value());
        length = given.value_or(32);
    }
    // Like Click's own tables, ignore host bits.
    return {*address & netmask(*length), static_cast<uint8_t>(*length)};
}

uint32_t parse_gateway(std::string_view word) {
    const std::optional<uint32_t> gateway = word == "-" ? 0 : parse_address(word);
    if (!gateway)
        throw InputError(quote(word), " is not a gateway: give an IPv4 address");
    if (*gateway != 0 && *gateway >> 24 == 0)
        throw InputError(quote(word), " is not a gateway: if it is a wildcard mask, give the "
                                      "prefix length instead");
    return *gateway;
}

uint16_t parse_output(std::string_view word, unsigned outputs) {
    constexpr uint32_t max_likely_output = 1023;
    const std::optional<uint32_t> output = parse_unsigned(word, UINT32_MAX);
    if (!output)
        throw InputError(quote(word), " is not an output number: write PREFIX [GATEWAY] [OUTPUT]");
    if (*output > max_likely_output && (outputs == any_outputs || *output >= outputs))
        throw InputError(concat(*output),
                         " is too high for an output: if it is an AS number, remove that "
                         "column");
    if (*output >= outputs)
        throw InputError("output ", *output, " is not connected: the highest is ", outputs - 1);
    return static_cast<uint16_t>(*output);
}

std::optional<std::string_view> word_after(const Words &words, std::string_view keyword) {
    const auto found = std::find(words.begin(), words.end(), keyword);
    return words.end() - found < 2 ? std::nullopt : std::optional(found[1]);
}

/// Returns whether a line of `ip route` is one that ordinary IPv4 packets do not follow.
bool is_outside_main_table(const Words &words) {
    const std::string_view table = word_after(words, "table").value_or("main");
    const bool is_ipv6 =
        word_after(words, "pref") || // only IPv6 routes have a preference
        (words.front().find(':') != std::string_view::npos && word_after(words, "dev"));
    return (table != "main" && table != "254") || word_after(words, "tos") ||
           word_after(words, "dsfield") || is_ipv6;
}

std::optional<Route> parse_line(std::string_view line, unsigned outputs) {
    const std::string text = lower_case(line.substr(0, std::min(line.find('#'), line.find("//"))));
    Words words = split(text, " \t\r\n,;\"");
    if (words.empty())
        return std::nullopt;
    // The types of `ip route`. All but unicast are for packets that are not forwarded.
    constexpr std::array types = {"unicast", "blackhole", "unreachable", "prohibit", "throw",
                                  "local",   "broadcast", "multicast",   "anycast"};
    const auto *type = std::find(types.begin(), types.end(), words.front());
    if (type != types.end() && words.size() > 1)
        words.erase(words.begin());
    if (is_outside_main_table(words)) {
        Route ignored;
        ignored.in_main_table = false;
        return ignored;
    }
    Route route = take_prefix(words, outputs);
    auto word = words.begin();
    if (word != words.end() && (*word == "-" || word->find('.') != std::string_view::npos))
        route.gateway = parse_gateway(*word++);

    constexpr std::array keywords = {"via",   "dev",   "proto", "metric", "nhid",
                                     "table", "scope", "src",   "encap",  "weight"};
    const bool forwarded = type == types.begin() || type == types.end();
    if (!forwarded ||
        (words.end() - word > 1 && std::count(keywords.begin(), keywords.end(), *word))) {
        // `ip route`: the rest concerns the kernel.
        if (const std::optional<std::string_view> via = word_after(words, "via"))
            route.gateway = parse_gateway(*via);
        route.output = forwarded ? 0 : Route::nowhere;
        const std::string_view metric = word_after(words, "metric").value_or("0");
        const std::optional<uint32_t> number = parse_unsigned(metric, UINT32_MAX);
        if (!number)
            throw InputError(quote(metric), " is not a metric: give a whole number");
        route.metric = *number;
        return route;
    }
    if (word != words.end())
        route.output = parse_output(*word++, outputs);
    if (word != words.end())
        throw InputError(quote(*word), " follows a whole route: write one route to a line");
    return route;
}

/// Of the routes for one prefix, keeps the last of those with the lowest metric, in the place of
/// the first.
void remove_replaced(std::vector<Route> &routes) {
    std::vector<std::pair<uint64_t, uint32_t>> order; // of keys and lines
    order.reserve(routes.size());
    for (const Route &route : routes)
        order.emplace_back(route.key(), order.size());
    std::sort(order.begin(), order.end());
    for (size_t first = 0, at = 1; at < order.size(); ++at)
        if (order[at].first == order[first].first) {
            Route &kept = routes[order[first].second];
            Route &later = routes[order[at].second];
            kept = later.metric <= kept.metric ? later : kept;
            later.in_main_table = false;
        } else {
            first = at;
        }
    routes.erase(std::remove_if(routes.begin(), routes.end(),
                                [](const Route &route) { return !route.in_main_table; }),
                 routes.end());
}

} // namespace

std::optional<Route> parse_route(std::string_view line, unsigned outputs) {
    const std::optional<Route> route = parse_line(line, outputs);
    if (route && !route->in_main_table)
        throw InputError("that is not an IPv4 route of the main table: give one that is");
    return route;
}

RoutesFile read_routes(const std::string &path, unsigned outputs) {
    constexpr TextKind kind = {"routes file", 256 << 20, 16 << 10, 8'000'000};
    std::vector<Route> routes;
    size_t left_out = 0;
    bool takes_path = false; // whether a `nexthop` line would be the first of the last route's
    for_each_line(path, kind, [&](std::string_view line) {
        constexpr std::string_view next_hop = "nexthop";
        const size_t start = std::min(line.find_first_not_of(" \t"), line.size());
        if (line.substr(start, next_hop.size()) == next_hop && routes.size() + left_out > 0) {
            if (std::exchange(takes_path, false)) {
                const std::string first_path =
                    concat("default", line.substr(start + next_hop.size()));
                routes.back().gateway = parse_line(first_path, outputs).value_or(Route{}).gateway;
            }
        } else if (const std::optional<Route> route = parse_line(line, outputs)) {
            if ((takes_path = route->in_main_table))
                routes.push_back(*route);
            else
                ++left_out;
        }
    });
    const std::string warning =
        left_out
            ? concat("routes file ", path, " has ", left_out, " route", left_out > 1 ? "s" : "",
                     " of other tables than main, of one type of service or of IPv6, which ",
                     left_out > 1 ? "are" : "is", " left out")
            : "";
    if (routes.empty())
        throw InputError(left_out ? warning + ", and no other"
                                  : "routes file " + path + " has no routes",
                         ": add lines like 192.0.2.0/24");
    remove_replaced(routes);
    return {std::move(routes), warning};
}

std::vector<Route> sorted_routes(std::vector<Route> routes) {
    const auto before = [](const Route &a, const Route &b) { return a.key() < b.key(); };
    const auto same = [](const Route &a, const Route &b) { return a.key() == b.key(); };
    if (!std::is_sorted(routes.begin(), routes.end(), before))
        std::stable_sort(routes.begin(), routes.end(), before);
    routes.erase(routes.begin(), std::unique(routes.rbegin(), routes.rend(), same).base());
    return routes;
}

std::string format_prefix(const Route &route) {
    return concat(format_address(route.prefix), '/', unsigned{route.length});
}

std::string format_route(const Route &route) {
    if (route.output == Route::nowhere)
        return "blackhole " + format_prefix(route);
    return concat(format_prefix(route), ' ', route.gateway ? format_address(route.gateway) : "-",
                  ' ', route.output);
}

std::vector<Route> generate_routes(unsigned count) {
    if (count > max_generated_routes)
        throw InputError("cannot generate ", count, " routes: the most is ", max_generated_routes);
    // About half of a BGP table is /24, and a few prefixes in a hundred are longer.
    constexpr std::array<uint8_t, 25> lengths = {16, 17, 18, 19, 19, 20, 20, 21, 22, 22, 23, 23, 24,
                                                 24, 24, 24, 24, 24, 24, 24, 24, 24, 24, 24, 28};
    constexpr uint32_t first_gateway = 0xc6120001; // 198.18.0.1, set aside by RFC 2544
    constexpr unsigned gateways = 16;

    constexpr uint64_t seed = 3120; // NIC rules and saved results depend on these very routes
    Random random(seed);
    std::vector<std::pair<uint32_t, uint8_t>> prefixes;
    while (prefixes.size() < count) { // draws as many as are missing, and drops the repeats
        const size_t distinct = prefixes.size();
        while (prefixes.size() < count) {
            const uint8_t length = lengths[random.below(lengths.size())];
            prefixes.emplace_back(random_public_address(random) & netmask(length), length);
        }
        std::sort(prefixes.begin() + distinct, prefixes.end());
        std::inplace_merge(prefixes.begin(), prefixes.begin() + distinct, prefixes.end());
        prefixes.erase(std::unique(prefixes.begin(), prefixes.end()), prefixes.end());
    }
    std::vector<Route> routes = {{0, 0, first_gateway, 0}};
    for (const auto &[prefix, length] : prefixes)
        routes.push_back({prefix, length, first_gateway + random.between(0, gateways - 1), 0});
    return routes;
}

} // namespace nearslice
