#include "chain/routes.hh"

#include "base/error.hh"
#include "base/random.hh"
#include "base/text.hh"
#include "base/text_file.hh"
#include "net/address.hh"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

namespace nearslice {
namespace {

using Words = std::vector<std::string_view>;

uint32_t mask_of(unsigned length) {
    return length ? UINT32_MAX << (32 - length) : 0;
}

/// The length of a netmask written as an address, if its ones are contiguous.
std::optional<uint32_t> netmask_length(std::string_view text) {
    const std::optional<uint32_t> mask = parse_address(text);
    if (!mask || *mask != mask_of(__builtin_popcount(*mask)))
        return std::nullopt;
    return __builtin_popcount(*mask);
}

/// Whether a word after a bare address is its netmask. No gateway looks like one.
bool looks_like_netmask(std::string_view word, uint32_t address) {
    const std::optional<uint32_t> value = parse_address(word);
    constexpr uint32_t first_multicast = 0xe0000000;
    return value && (*value >= first_multicast ||
                     (*value ? netmask_length(word).has_value() : address == 0));
}

/// Takes the prefix from the front of `words`.
Route take_prefix(Words &words) {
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

    if (slash == std::string_view::npos && !words.empty() &&
        looks_like_netmask(words.front(), *address)) {
        if (!(length = netmask_length(words.front())))
            throw InputError(quote(words.front()),
                             " is not a netmask: its ones must be contiguous");
        words.erase(words.begin());
    }
    // Like Click's own tables, ignore host bits.
    return {*address & mask_of(*length), static_cast<uint8_t>(*length)};
}

uint32_t parse_gateway(std::string_view word) {
    const std::optional<uint32_t> gateway = word == "-" ? 0 : parse_address(word);
    if (!gateway)
        throw InputError(quote(word), " is not a gateway: give an IPv4 address");
    return *gateway;
}

uint16_t parse_output(std::string_view word, unsigned outputs) {
    const std::optional<uint32_t> output = parse_unsigned(word, Route::nowhere - 1);
    if (!output)
        throw InputError(quote(word), " is not an output number: write PREFIX [GATEWAY] [OUTPUT]");
    if (*output >= outputs)
        throw InputError("output ", *output, " is not connected: the highest is ", outputs - 1);
    return static_cast<uint16_t>(*output);
}

} // namespace

std::optional<Route> parse_route(std::string_view line, unsigned outputs) {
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
    Route route = take_prefix(words);

    const auto after = [&](std::string_view keyword) {
        const auto found = std::find(words.begin(), words.end(), keyword);
        return words.end() - found < 2 ? std::nullopt : std::optional(found[1]);
    };
    auto word = words.begin();
    if (word != words.end() && (*word == "-" || word->find('.') != std::string_view::npos))
        route.gateway = parse_gateway(*word++);

    constexpr std::array keywords = {"via",   "dev", "proto", "metric", "nhid",  "table",
                                     "scope", "src", "tos",   "encap",  "weight"};
    const bool forwarded = type == types.begin() || type == types.end();
    if (!forwarded ||
        (words.end() - word > 1 && std::count(keywords.begin(), keywords.end(), *word))) {
        // `ip route`: the rest concerns the kernel.
        if (const std::optional<std::string_view> via = after("via"))
            route.gateway = parse_gateway(*via);
        route.output = forwarded ? 0 : Route::nowhere;
        route.metric = parse_unsigned(after("metric").value_or("0"), UINT32_MAX).value_or(0);
        return route;
    }
    if (word != words.end())
        route.output = parse_output(*word++, outputs);
    if (word != words.end())
        throw InputError(quote(*word), " follows a whole route: write one route to a line");
    return route;
}

std::vector<Route> read_routes(const std::string &path, unsigned outputs) {
    std::vector<Route> routes;
    std::map<std::pair<uint32_t, uint8_t>, uint32_t> least_metric;
    std::optional<Route> multipath; // the last line's route, if `nexthop` lines may complete it
    for_each_line(path, "routes file", [&](std::string_view line) {
        std::optional<Route> route;
        if (const Words words = split(line, " \t");
            !words.empty() && words.front() == "nexthop" && !routes.empty()) {
            if ((route = std::exchange(multipath, std::nullopt))) // the first path is taken
                route->gateway =
                    parse_route(concat("default ", line.substr(line.find("nexthop") + 7)), outputs)
                        .value_or(*route)
                        .gateway;
        } else {
            multipath = route = parse_route(line, outputs);
        }
        if (!route)
            return;
        uint32_t &least =
            least_metric.try_emplace({route->prefix, route->length}, route->metric).first->second;
        least = std::min(least, route->metric);
        if (route->metric == least)
            routes.push_back(*route);
    });
    if (routes.empty())
        throw InputError("routes file ", path, " has no routes: add lines like 192.0.2.0/24");
    return routes;
}

std::string format_route(const Route &route) {
    if (route.output == Route::nowhere)
        return concat("blackhole ", format_address(route.prefix), '/', unsigned{route.length});
    return concat(format_address(route.prefix), '/', unsigned{route.length}, ' ',
                  route.gateway ? format_address(route.gateway) : "-", ' ', route.output);
}

std::vector<Route> generate_routes(unsigned count) {
    constexpr unsigned most = 1'000'000;
    if (count > most)
        throw InputError("cannot generate ", count, " routes: the most is ", most);
    // About half of a BGP table is /24, and a few prefixes in a hundred are longer.
    constexpr std::array<uint8_t, 25> lengths = {16, 17, 18, 19, 19, 20, 20, 21, 22, 22, 23, 23, 24,
                                                 24, 24, 24, 24, 24, 24, 24, 24, 24, 24, 24, 28};
    constexpr uint32_t first_gateway = 0xc6120001; // 198.18.0.1, set aside by RFC 2544
    constexpr unsigned gateways = 16;

    Random random(default_route_count);
    std::set<std::pair<uint32_t, uint8_t>> prefixes;
    while (prefixes.size() < count) {
        const uint8_t length = lengths[random.below(lengths.size())];
        prefixes.emplace(random_public_address(random) & mask_of(length), length);
    }
    std::vector<Route> routes = {{0, 0, first_gateway, 0}};
    for (const auto &[prefix, length] : prefixes)
        routes.push_back({prefix, length, first_gateway + random.between(0, gateways - 1), 0});
    return routes;
}

} // namespace nearslice
