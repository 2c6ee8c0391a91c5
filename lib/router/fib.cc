#include "router/fib.hh"

#include "base/cpu.hh"
#include "base/error.hh"
#include "net/address.hh"
#include "pool/dpdk_compat.hh"
#include "pool/dpdk_memory.hh"
#include "pool/mbuf_pool.hh"

#include <rte_errno.h>
#include <utility>

namespace nearslice {
namespace {

void check(int status, const Route &route) {
    if (status != 0)
        throw Error("DPDK refused the change to route ", format_prefix(route), ": ",
                    rte_strerror(-status));
}

/// Makes a table. It first frees any of the same name that a secondary process left as it ended.
template <typename Fib, typename Config>
std::shared_ptr<Fib> make(Fib *(*create)(const char *, int, Config *), Fib *(*find)(const char *),
                          void (*free)(Fib *), Config &config, const FibSize &size, int socket) {
    const std::string name = unique_dpdk_name() + (std::is_same_v<Fib, rte_fib6> ? "v6" : "");
    if (rte_mempool *nodes = rte_mempool_lookup(("MP_" + name).c_str()))
        adopt_pool(nodes);
    free(find(name.c_str()));
    config.max_routes = static_cast<int>(size.routes + 1);
    std::shared_ptr<Fib> fib(create(name.c_str(), socket, &config), free);
    if (!fib)
        throw_out_of_dpdk_memory(size.bytes(), concat(size.routes, " routes"), socket);
    return fib;
}

constexpr size_t max_ipv6_groups = (128 - 24) / 8; // on the way to one prefix

/// Calls `visit(key)` for each group on the way to an IPv6 prefix, with the prefix that it divides.
template <typename Visit>
void for_each_group(const Route &route, Visit visit) {
    for (uint8_t length = 24; length < route.length; length += 8)
        visit(Route::Key(route.prefix.masked(length), length));
}

} // namespace

size_t FibSize::allocated_groups() const {
    constexpr size_t borrowed = 2 * max_ipv6_groups; // by DPDK, while it changes a table
    return round_up(groups + borrowed, 64);
}

size_t FibSize::bytes() const {
    constexpr size_t trie_bytes_per_route = 400;
    constexpr size_t fixed_bytes = size_t{4} << 20;
    return ((size_t{1} << 24) + allocated_groups() * 256) * (wide() ? 4 : 2) +
           allocated_groups() * sizeof(uint32_t) + routes * trie_bytes_per_route + fixed_bytes;
}

FibSize Ipv4Fib::size_for(const std::vector<Route> &sorted, uint32_t spare) {
    FibSize size{spare, spare};
    std::optional<uint32_t> last_split;
    for (const Route &route : sorted) {
        if (route.prefix.is_ipv6() || route.length == 0)
            continue;
        ++size.routes;
        if (const uint32_t block = route.prefix.ipv4() >> 8;
            route.length > 24 && last_split != block) {
            last_split = block;
            ++size.groups;
        }
    }
    return size;
}

Ipv4Fib::Ipv4Fib(const FibSize &size, int socket) : _size(size) {
    rte_fib_conf config{};
    config.type = RTE_FIB_DIR24_8;
    config.default_nh = no_match;
    config.dir24_8.nh_sz = size.wide() ? RTE_FIB_DIR24_8_4B : RTE_FIB_DIR24_8_2B;
    config.dir24_8.num_tbl8 = static_cast<uint32_t>(size.allocated_groups());
    _fib = make(rte_fib_create, rte_fib_find_existing, rte_fib_free, config, size, socket);
}

bool Ipv4Fib::has_room_for(const Route &route) const {
    const bool splits = route.length > 24 && !_split_blocks.count(route.prefix.ipv4() >> 8);
    return _routes < _size.routes && (!splits || _split_blocks.size() < _size.groups);
}

void Ipv4Fib::add(const Route &route, uint32_t number, uint32_t equal_number) {
    const uint32_t first = route.prefix.ipv4();
    for (uint32_t block = first >> 16; block <= (first | ~netmask(route.length)) >> 16; ++block)
        _routed_blocks[block / 64] |= uint64_t{1} << block % 64;
    if (route.length > 24) {
        replace(route, equal_number);
        ++_split_blocks[first >> 8];
    }
    replace(route, number);
    ++_routes;
}

void Ipv4Fib::replace(const Route &route, uint32_t number) {
    check(rte_fib_add(_fib.get(), route.prefix.ipv4(), route.length, number), route);
}

void Ipv4Fib::remove(const Route &route) {
    const uint32_t first = route.prefix.ipv4();
    check(rte_fib_delete(_fib.get(), first, route.length), route);
    if (route.length > 24 && --_split_blocks[first >> 8] == 0)
        _split_blocks.erase(first >> 8);
    --_routes;
}

void Ipv4Fib::lookup(uint32_t *addresses, uint64_t *numbers, unsigned count) const {
    rte_fib_lookup_bulk(_fib.get(), addresses, numbers, static_cast<int>(count));
}

FibSize Ipv6Fib::size_for(const std::vector<Route> &sorted, uint32_t spare) {
    constexpr size_t groups_of_a_48 = 3;
    FibSize size{spare, spare * groups_of_a_48};
    std::array<Route::Key, 128 / 8> last_by_byte{};
    for (const Route &route : sorted) {
        if (!route.prefix.is_ipv6() || route.length == 0)
            continue;
        ++size.routes;
        for_each_group(route, [&](const Route::Key &group) {
            size.groups += std::exchange(last_by_byte[group.second / 8], group) != group;
        });
    }
    return size;
}

Ipv6Fib::Ipv6Fib(const FibSize &size, int socket) : _size(size) {
    rte_fib6_conf config{};
    config.type = RTE_FIB6_TRIE;
    config.default_nh = no_match;
    config.trie.nh_sz = size.wide() ? RTE_FIB6_TRIE_4B : RTE_FIB6_TRIE_2B;
    config.trie.num_tbl8 = static_cast<uint32_t>(size.allocated_groups());
    _fib = make(rte_fib6_create, rte_fib6_find_existing, rte_fib6_free, config, size, socket);
}

bool Ipv6Fib::has_room_for(const Route &route) const {
    size_t groups = _groups.size();
    for_each_group(route, [&](const Route::Key &group) { groups += !_groups.count(group); });
    return _routes < _size.routes && groups <= _size.groups;
}

void Ipv6Fib::add(const Route &route, uint32_t number, uint32_t equal_number) {
    Ipv6Address prefix = route.prefix.ipv6();
    rte_rib6_node *node =
        rte_rib6_insert(rte_fib6_get_rib(_fib.get()), as_fib6_address(&prefix), route.length);
    check(node ? rte_rib6_set_nh(node, equal_number) : -rte_errno, route);
    replace(route, number);
    ++_routes;
    for_each_group(route, [&](const Route::Key &group) { ++_groups[group]; });
}

void Ipv6Fib::replace(const Route &route, uint32_t number) {
    Ipv6Address prefix = route.prefix.ipv6();
    check(rte_fib6_add(_fib.get(), as_fib6_address(&prefix), route.length, number), route);
}

void Ipv6Fib::remove(const Route &route) {
    Ipv6Address prefix = route.prefix.ipv6();
    rte_rib6 *rib = rte_fib6_get_rib(_fib.get());
    uint64_t number_above = no_match;
    if (rte_rib6_node *parent = rte_rib6_lookup_parent(
            rte_rib6_lookup_exact(rib, as_fib6_address(&prefix), route.length)))
        rte_rib6_get_nh(parent, &number_above);
    replace(route, number_above);
    rte_rib6_remove(rib, as_fib6_address(&prefix), route.length);
    --_routes;
    for_each_group(route, [&](const Route::Key &group) {
        if (--_groups[group] == 0)
            _groups.erase(group);
    });
}

void Ipv6Fib::lookup(Addresses &addresses, uint64_t *numbers, unsigned count) const {
    rte_fib6_lookup_bulk(_fib.get(), as_fib6_addresses(addresses.data()), numbers,
                         static_cast<int>(count));
}

} // namespace nearslice
