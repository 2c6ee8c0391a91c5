#include "router/route_syntax.hh"

#include "base/error.hh"
#include "base/text.hh"
#include "net/address.hh"

#include <algorithm>
#include <array>

namespace nearslice {
namespace {

using Words = std::vector<std::string_view>;

constexpr size_t absent = std::string_view::npos;

bool has_only(std::string_view word, std::string_view characters) {
    return word.find_first_not_of(characters) == absent;
}

/// Reads an address, which `route` puts in brackets, and which may name its link after a `%`.
std::optional<IpAddress> parse_any_address(std::string_view word) {
    if (word.size() > 2 && word.front() == '[' && word.back() == ']')
        word = word.substr(1, word.size() - 2);
    return IpAddress::parse(word.find(':') == absent ? word : word.substr(0, word.find('%')));
}

/// Returns the length of a netmask written as an address, if its ones are contiguous.
std::optional<uint32_t> netmask_length(std::string_view text) {
    const std::optional<uint32_t> mask = parse_address(text);
    if (!mask || *mask != netmask(__builtin_popcount(*mask)))
        return std::nullopt;
    return __builtin_popcount(*mask);
}

/// Returns whether a word after a bare address is its netmask. No gateway looks like one.
bool looks_like_netmask(std::string_view word, IpAddress address) {
    const std::optional<uint32_t> value = parse_address(word);
    constexpr uint32_t first_multicast = 0xe0000000;
    return value && !address.is_ipv6() &&
           (*value >= first_multicast ||
            (*value ? netmask_length(word).has_value() : address.is_unspecified()));
}

/// Returns the prefix length, if that is what the first of `rest` is. As the last word after a bare
/// address, a number could also be the output of a route to one host.
std::optional<uint32_t> length_after(IpAddress address, const Words &rest, unsigned outputs) {
    constexpr uint32_t min_usual_length = 8;
    const std::optional<uint32_t> number = parse_unsigned(rest.front(), address.max_length());
    if (!number || rest.size() > 1)
        return number;
    const bool has_host_bits = address != address.masked(*number);
    if (*number < min_usual_length)
        return has_host_bits ? std::nullopt : number;
    if (!has_host_bits && (outputs == any_outputs || *number >= outputs))
        return number;
    throw InputError(concat(*number), " could be the prefix length or the output: write ",
                     address.text(), '/', *number, " for the one, or ", address.text(), '/',
                     address.max_length(), ' ', *number, " for the other");
}

/// Takes the prefix from the front of `words`, with any length or netmask that follows it.
Route take_prefix(Words &words, unsigned outputs) {
    const std::string_view word = words.front();
    words.erase(words.begin());
    const std::optional<IpAddress> bare = parse_any_address(word);
    if (!bare || words.empty())
        return parse_prefix(word);
    std::optional<uint32_t> length = length_after(*bare, words, outputs);
    if (looks_like_netmask(words.front(), *bare) && !(length = netmask_length(words.front())))
        throw InputError(quote(words.front()), " is not a netmask: its ones must be contiguous");
    if (!length)
        return parse_prefix(word);
    words.erase(words.begin());
    return {bare->masked(*length), static_cast<uint8_t>(*length)};
}

std::optional<std::string_view> word_after(const Words &words, std::string_view keyword) {
    const auto found = std::find(words.begin(), words.end(), keyword);
    return words.end() - found < 2 ? std::nullopt : std::optional(found[1]);
}

bool is_outside_main_table(const Words &words) {
    const std::string_view table = word_after(words, "table").value_or("main");
    return (table != "main" && table != "254") || word_after(words, "tos") ||
           word_after(words, "dsfield") || word_after(words, "from");
}

/// Reads the gateway and the metric from what follows the prefix in `ip route`. The rest concerns
/// the kernel.
void read_ip_route(const Words &words, Route &route) {
    const std::string_view via = word_after(words, "via").value_or("");
    const bool names_version = via == "inet" || via == "inet6"; // which differs from the prefix's
    if (!via.empty())
        route.gateway = parse_gateway(names_version ? word_after(words, via).value_or(via) : via);
    if (route.length == 0 && word_after(words, "pref")) // only IPv6 routes have a preference
        route.prefix = Ipv6Address{};
    else if (!names_version)
        follow_gateways_version(route);
    route.metric = parse_metric(word_after(words, "metric").value_or("0"));
}

/// Reads a row of `route -n` or `netstat -rn`, if `words` are one. IPv6 has no column of netmasks.
std::optional<Route> kernel_table_row(const Words &words) {
    const bool ipv6 = words.front().find(':') != absent;
    const size_t flags_at = ipv6 ? 2 : 3;
    if (words.size() != flags_at + 5 || !has_only(words[flags_at], "!acdeghmnru") ||
        !has_only(words[flags_at + 1], "-0123456789") ||
        !has_only(words[flags_at + 2], "-0123456789"))
        return std::nullopt;
    Route route = parse_prefix(ipv6 || words[0] == "default" ? std::string(words[0])
                                                             : concat(words[0], '/', words[2]));
    route.gateway = parse_gateway(words[1]);
    route.output = words[flags_at].find('!') == absent ? 0 : Route::nowhere;
    const std::string_view metric = words[flags_at + 1];
    route.metric = metric == "-" ? 0 : metric == "-1" ? UINT32_MAX : parse_metric(metric);
    return route;
}

/// Reads a line of `bgpdump -m`. Its metric is the length of the AS path, so that the best of a
/// prefix's peers is chosen much as BGP would.
Route bgpdump_row(std::string_view line) {
    constexpr size_t prefix_at = 5;
    const Words fields = split(line, "|");
    if (fields.front().substr(0, 6) == "bgp4mp")
        throw InputError("this is a BGP update, not a table: run bgpdump -m on a RIB dump");
    const auto is_origin = [](std::string_view field) {
        return field == "igp" || field == "egp" || field == "incomplete";
    };
    const auto origin = std::find_if(fields.begin(), fields.end(), is_origin);
    const auto origin_at = static_cast<size_t>(origin - fields.begin());
    if (origin_at <= prefix_at || origin_at + 1 >= fields.size())
        throw InputError("this line of bgpdump lacks its prefix or next hop: run bgpdump with -m");
    Route route = parse_prefix(fields[prefix_at]);
    route.gateway = parse_gateway(origin[1]);
    route.metric = origin_at > prefix_at + 1 ? split(origin[-1], " ").size() : 0;
    return route;
}

/// Returns whether a word could be a prefix, an address, a netmask or a number.
bool looks_like_field(std::string_view word) {
    return has_only(word, word.find(':') == absent ? "-./0123456789" : ".:/0123456789abcdef");
}

bool is_as_set(std::string_view word) {
    return has_only(word, "0123456789_,{}");
}

} // namespace

Words words_of(std::string_view text) {
    return split(text, " \t\r\n,;\"");
}

/// A semicolon also separates the fields of a spreadsheet, so after a route it starts a comment
/// only if a space is beside it and more than fields follow.
std::string_view without_comment(std::string_view line) {
    line = line.substr(0, std::min(line.find('#'), line.find("//")));
    const size_t start = line.find_first_not_of(" \t");
    for (size_t at = line.find(';'); at != absent; at = line.find(';', at + 1)) {
        if (at == start)
            return "";
        const std::string_view next = line.substr(at + 1, line.find(';', at + 1) - at - 1);
        if (!isspace(static_cast<unsigned char>(line[at - 1])) && next.find_first_of(" \t") != 0)
            continue;
        if (const Words words = words_of(next);
            !std::all_of(words.begin(), words.end(), looks_like_field))
            return line.substr(0, at);
    }
    return line;
}

Route parse_prefix(std::string_view word) {
    if (word == "default")
        return {};
    const size_t slash = word.find('/');
    const bool ipv6 = word.find(':') != absent;
    const uint32_t max_length = ipv6 ? 128 : 32;
    std::optional<uint32_t> length = max_length;
    std::string written(word.substr(0, slash));
    if (slash != absent) {
        const std::string_view suffix = word.substr(slash + 1);
        length = parse_unsigned(suffix, max_length);
        if (!length && (ipv6 || !(length = netmask_length(suffix))))
            throw InputError(quote(word), " has a bad prefix length: give 0 to ",
                             ipv6 ? "128" : "32, or a netmask");
        // As in Click, parts that the length does not reach may be left out: 18.26.4/24.
        for (auto parts = std::count(written.begin(), written.end(), '.') + 1;
             !ipv6 && parts < 4 && 8 * parts >= *length; ++parts)
            written += ".0";
    }
    const std::optional<IpAddress> address = parse_any_address(written);
    if (!address)
        throw InputError(quote(word), ipv6 ? " is not an IPv6 prefix: write it like 2001:db8::/32"
                                           : " is not an IPv4 prefix: write it like 192.0.2.0/24");
    if (slash == absent && address->is_unspecified())
        throw InputError(address->text(), " has no prefix length: write ", address->text(),
                         "/0 for the default route");
    // Like Click's own tables, ignore host bits.
    return {address->masked(*length), static_cast<uint8_t>(*length)};
}

IpAddress parse_gateway(std::string_view word) {
    if (word == "-" || word == "*")
        return {};
    const std::optional<IpAddress> gateway = parse_any_address(word);
    if (!gateway)
        throw InputError(quote(word), " is not a gateway: give an IP address");
    if (gateway->is_unspecified())
        return {};
    if (!gateway->is_ipv6() && gateway->ipv4() >> 24 == 0)
        throw InputError(quote(word), " is not a gateway: if it is a wildcard mask, give the "
                                      "prefix length instead");
    return *gateway;
}

void follow_gateways_version(Route &route) {
    if (route.length == 0 && route.gateway.is_ipv6())
        route.prefix = Ipv6Address{};
}

bool looks_like_as_number(std::string_view word, unsigned outputs) {
    constexpr uint32_t max_likely_output = 1023;
    if (word.substr(0, 2) == "as")
        return word.size() > 2 && is_as_set(word.substr(2));
    const uint32_t max_output =
        std::max(max_likely_output, outputs == any_outputs ? 0 : outputs - 1);
    if (!is_as_set(word))
        return false;
    const Words members = split(word, "_,{}");
    return std::any_of(members.begin(), members.end(),
                       [&](std::string_view one) { return !parse_unsigned(one, max_output); });
}

uint16_t parse_output(std::string_view word, unsigned outputs) {
    if (looks_like_as_number(word, outputs))
        throw InputError(word, " could be an output or an AS number, and is too high for an "
                               "output: correct it, or start the file with the line 'prefix asn'");
    const std::optional<uint32_t> output = parse_unsigned(word, UINT32_MAX);
    if (!output)
        throw InputError(quote(word), " is not an output number: write PREFIX [GATEWAY] [OUTPUT]");
    if (*output >= outputs)
        throw InputError("output ", *output, " is not connected: the highest is ", outputs - 1);
    return static_cast<uint16_t>(*output);
}

uint32_t parse_metric(std::string_view word) {
    const std::optional<uint32_t> metric = parse_unsigned(word, UINT32_MAX);
    if (!metric)
        throw InputError(quote(word), " is not a metric: give a whole number");
    return *metric;
}

std::optional<RouteText> parse_route_text(std::string_view text, unsigned outputs) {
    Words words = words_of(text);
    if (words.empty())
        return std::nullopt;
    if (const std::string_view first = words.front();
        first.substr(0, 10) == "table_dump" || first.substr(0, 6) == "bgp4mp")
        return RouteText{bgpdump_row(text.substr(first.data() - text.data()))};
    if (const std::optional<Route> row = kernel_table_row(words))
        return RouteText{*row};

    // The types of `ip route`. All but unicast are for packets that are not forwarded.
    constexpr std::array types = {"unicast", "blackhole", "unreachable", "prohibit", "throw",
                                  "local",   "broadcast", "multicast",   "anycast"};
    const auto *type = std::find(types.begin(), types.end(), words.front());
    if (type != types.end() && words.size() > 1)
        words.erase(words.begin());
    const bool is_default = words.front() == "default";
    Route route = take_prefix(words, outputs);
    if (is_outside_main_table(words))
        return RouteText{route, false};

    constexpr std::array keywords = {"via",   "dev",   "proto", "metric", "nhid",
                                     "table", "scope", "src",   "encap",  "weight"};
    const IpAddress written_prefix = route.prefix;
    auto word = words.begin();
    if (word != words.end() && (*word == "-" || word->find_first_of(".:") != absent)) {
        route.gateway = parse_gateway(*word++);
        follow_gateways_version(route);
    }
    const bool forwarded = type == types.begin() || type == types.end();
    if (!forwarded ||
        (words.end() - word > 1 && std::count(keywords.begin(), keywords.end(), *word))) {
        read_ip_route(words, route);
        route.output = forwarded ? 0 : Route::nowhere;
        word = words.end();
    }
    route.prefix = is_default ? route.prefix : written_prefix;
    if (word == words.end())
        return RouteText{route};

    if (word == words.begin()) { // prefix-to-AS tables join the members of a set with commas
        const std::string_view rest(word->data(),
                                    words.back().data() + words.back().size() - word->data());
        if (words.size() == 1 || is_as_set(rest))
            return RouteText{route, true, rest};
    }
    route.output = parse_output(*word++, outputs);
    if (word != words.end())
        throw InputError(quote(*word), " follows a whole route: write one route to a line");
    return RouteText{route};
}

std::optional<Route> parse_route(std::string_view text, unsigned outputs) {
    const std::string lower = lower_case(text);
    std::optional<RouteText> parsed = parse_route_text(without_comment(lower), outputs);
    if (!parsed)
        return std::nullopt;
    if (!parsed->in_main_table)
        throw InputError("that is not a route of the main table: give one that is");
    if (!parsed->lone_number.empty())
        parsed->route.output = parse_output(parsed->lone_number, outputs);
    return parsed->route;
}

} // namespace nearslice
