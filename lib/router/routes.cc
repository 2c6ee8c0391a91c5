#include "router/routes.hh"

#include "base/error.hh"
#include "base/statistics.hh"
#include "net/address.hh"

#include <algorithm>
#include <array>
#include <set>

namespace nearslice {
namespace {

constexpr unsigned gateways = 16;

void add_ipv4_routes(unsigned count, Random &random, std::vector<Route> &routes) {
    // About half of a BGP table is /24, and a few prefixes in a hundred are longer.
    constexpr std::array<uint8_t, 25> lengths = {16, 17, 18, 19, 19, 20, 20, 21, 22, 22, 23, 23, 24,
                                                 24, 24, 24, 24, 24, 24, 24, 24, 24, 24, 24, 28};
    constexpr uint32_t first_gateway = 0xc6120001; // 198.18.0.1, set aside by RFC 2544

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
    routes.push_back({0, 0, first_gateway, 0});
    for (const auto &[prefix, length] : prefixes)
        routes.push_back({prefix, length, first_gateway + random.between(0, gateways - 1), 0});
}

void add_ipv6_routes(unsigned count, Random &random, std::vector<Route> &routes) {
    // About half of a BGP table is /48, and it lies in the registries' blocks, which are /12.
    constexpr std::array<uint8_t, 10> lengths = {29, 32, 36, 40, 44, 48, 48, 48, 48, 48};
    constexpr std::array<uint8_t, 5> registries = {0x24, 0x26, 0x28, 0x2a, 0x2c};
    const auto gateway = [](unsigned number) { // in 2001:2::/48, set aside by RFC 5180
        Ipv6Address address = {0x20, 0x01, 0x00, 0x02};
        address.back() = number + 1;
        return address;
    };

    std::set<Route::Key> prefixes;
    while (prefixes.size() < count) {
        Ipv6Address address = {registries[random.below(registries.size())]};
        for (unsigned at = 1; at < 6; ++at)
            address[at] = random.below(at == 1 ? 16 : 256);
        const uint8_t length = lengths[random.below(lengths.size())];
        prefixes.emplace(IpAddress(address).masked(length), length);
    }
    routes.push_back({Ipv6Address{}, 0, gateway(0), 0});
    for (const auto &[prefix, length] : prefixes)
        routes.push_back({prefix, length, gateway(random.below(gateways)), 0});
}

} // namespace

std::vector<Route> sorted_routes(std::vector<Route> routes) {
    const auto before = [](const Route &a, const Route &b) { return a.key() < b.key(); };
    const auto same = [](const Route &a, const Route &b) { return a.key() == b.key(); };
    if (!std::is_sorted(routes.begin(), routes.end(), before))
        std::stable_sort(routes.begin(), routes.end(), before);
    routes.erase(routes.begin(), std::unique(routes.rbegin(), routes.rend(), same).base());
    return routes;
}

std::string format_prefix(const Route &route) {
    return concat(route.prefix.text(), '/', unsigned{route.length});
}

std::string format_route(const Route &route) {
    if (route.output == Route::nowhere)
        return "blackhole " + format_prefix(route);
    return concat(format_prefix(route), ' ',
                  route.gateway.is_unspecified() ? "-" : route.gateway.text(), ' ', route.output);
}

std::vector<Route> generate_routes(unsigned count) {
    if (count > max_generated_routes)
        throw InputError("cannot generate ", count, " routes: the most is ", max_generated_routes);
    constexpr unsigned max_ipv6_routes = 2000;
    constexpr uint64_t seed = 3120; // NIC rules and saved results depend on these very routes
    Random random(seed);
    std::vector<Route> routes;
    add_ipv4_routes(count, random, routes);
    add_ipv6_routes(std::min(count / 5, max_ipv6_routes), random, routes);
    return routes;
}

} // namespace nearslice
