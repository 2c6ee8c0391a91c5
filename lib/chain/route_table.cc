#include "chain/route_table.hh"

#include "base/cpu.hh"
#include "base/error.hh"
#include "memory/arena.hh"

#include <map>
#include <rte_errno.h>
#include <rte_fib.h>
#include <rte_memory.h>
#include <set>

namespace nearslice {
namespace {

/// Two-byte FIB entries have 15 bits for a next hop, or for a group that splits a /24.
constexpr size_t most_per_entry = 32767;

std::vector<Route> latest_by_prefix(const std::vector<Route> &routes) {
    std::map<std::pair<uint32_t, uint8_t>, Route> latest;
    for (const Route &route : routes)
        latest[{route.prefix, route.length}] = route;
    std::vector<Route> sorted;
    sorted.reserve(latest.size());
    for (const auto &entry : latest)
        sorted.push_back(entry.second);
    return sorted;
}

rte_fib *make_fib(const std::vector<Route> &routes, size_t hops, uint64_t default_hop) {
    std::set<uint32_t> split_blocks;
    for (const Route &route : routes)
        if (route.length > 24)
            split_blocks.insert(route.prefix >> 8);
    const size_t groups = round_up(split_blocks.size() + 1, 64);
    const bool wide = hops > most_per_entry || groups > most_per_entry;

    rte_fib_conf config{};
    config.type = RTE_FIB_DIR24_8;
    config.default_nh = default_hop;
    config.max_routes = static_cast<int>(routes.size() + 1);
    config.dir24_8.nh_sz = wide ? RTE_FIB_DIR24_8_4B : RTE_FIB_DIR24_8_2B;
    config.dir24_8.num_tbl8 = static_cast<uint32_t>(groups);
    rte_fib *fib = rte_fib_create(unique_dpdk_name().c_str(), SOCKET_ID_ANY, &config);
    if (!fib) {
        constexpr size_t trie_bytes_per_route = 400;
        throw_out_of_dpdk_memory(((size_t{1} << 24) + groups * 256) * (wide ? 4 : 2) +
                                     routes.size() * trie_bytes_per_route,
                                 concat(routes.size(), " routes"), SOCKET_ID_ANY);
    }
    return fib;
}

} // namespace

void RouteTable::FreeFib::operator()(rte_fib *fib) const {
    rte_fib_free(fib);
}

RouteTable::RouteTable(const std::vector<Route> &routes)
    : _routes(latest_by_prefix(routes)), _hops(1) {
    std::map<std::pair<uint32_t, uint16_t>, uint64_t> numbers;
    for (const Route &route : _routes)
        if (numbers.try_emplace({route.gateway, route.output}, _hops.size()).second)
            _hops.push_back({net32(route.gateway), route.output});
    const auto hop_of = [&](const Route &route) { return numbers[{route.gateway, route.output}]; };

    const bool has_default = !_routes.empty() && _routes.front().length == 0;
    _fib.reset(make_fib(_routes, _hops.size(), has_default ? hop_of(_routes.front()) : 0));
    for (const Route &route : _routes)
        if (route.length > 0)
            if (const int status =
                    rte_fib_add(_fib.get(), route.prefix, route.length, hop_of(route)))
                throw Error("DPDK refused route ", format_route(route), ": ",
                            rte_strerror(-status));
}

void RouteTable::lookup(Burst &burst, Burst::Column<NextHop> &hops) const {
    const unsigned size = burst.size;
    Burst::Column<uint32_t> destinations;
    Burst::Column<uint64_t> numbers;
    for (unsigned i = 0; i < size; ++i)
        destinations[i] = net32(burst.ip[i]->destination);
    rte_fib_lookup_bulk(_fib.get(), destinations.data(), numbers.data(), static_cast<int>(size));
    for (unsigned i = 0; i < size; ++i) {
        hops[i] = _hops[numbers[i]];
        burst.verdict[i] = numbers[i] ? Drop::none : Drop::no_route;
    }
}

} // namespace nearslice
