#include "router/route_table.hh"

#include "base/cpu.hh"
#include "base/error.hh"
#include "net/address.hh"
#include "pool/dpdk_compat.hh"
#include "pool/mbuf_pool.hh"
#include "router/offload.hh"

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_memory.h>
#include <set>

namespace nearslice {
namespace {

/// Two-byte FIB entries have 15 bits for a next hop, or for a group that splits a /24.
constexpr size_t max_per_entry = 32767;

/// The FIB's answer where no prefix matches. It is fixed, so the default route lives in its hop.
constexpr uint32_t default_hop = 0;
constexpr uint32_t scratch_hop = 1;
constexpr uint32_t reserved_hops = 2;

constexpr NextHop no_hop = {0, Route::nowhere};

NextHop hop_of(const Route &route) {
    return {net32(route.gateway), route.output};
}

void check(int status, const Route &route) {
    if (status != 0)
        throw Error("DPDK refused the change to route ", format_prefix(route), ": ",
                    rte_strerror(-status));
}

/// Frees a table that a secondary process left as it ended.
void free_abandoned_fib(const std::string &name) {
    if (rte_mempool *nodes = rte_mempool_lookup(("MP_" + name).c_str()))
        adopt_pool(nodes);
    rte_fib_free(rte_fib_find_existing(name.c_str()));
}

} // namespace

RouteTable::RouteTable(const std::vector<Route> &routes, uint32_t spare) {
    constexpr uint32_t max_spare = 1U << 22;
    if (spare > max_spare)
        throw InputError("room for ", spare, " more routes is too much: give at most ", max_spare);
    std::set<uint32_t> split_blocks;
    // In order, each route goes next to the last in our maps, in DPDK's trie and in its table.
    const std::vector<Route> sorted = sorted_routes(routes);
    for (const Route &route : sorted) {
        _routes.emplace_hint(_routes.end(), Prefix(route.prefix, route.length), route);
        if (route.length > 24)
            split_blocks.insert(split_blocks.end(), route.prefix >> 8);
    }
    _max_routes = _routes.size() + spare;
    _max_split_blocks = split_blocks.size() + spare;
    const size_t groups = round_up(_max_split_blocks + 2, 64); // DPDK borrows one while it adds
    const HopMarks marks(sorted);
    const bool wide = std::max(marks.hops.size() + spare + reserved_hops, groups) >= max_per_entry;
    make_fib(groups, wide);

    _hops =
        std::vector<std::atomic<NextHop>>(wide ? _max_routes + reserved_hops + 1 : max_per_entry);
    _hops[default_hop] = no_hop;
    for (uint32_t number = _hops.size() - 1; number >= reserved_hops; --number)
        _free_hops.push_back(number);
    for (const Route &route : sorted)
        install(route, true);

    _first_mark = marks.first;
    for (const auto &[gateway, output] : marks.hops)
        _marked_hops.push_back({net32(gateway), output});
}

void RouteTable::make_fib(size_t groups, bool wide) {
    constexpr size_t trie_bytes_per_route = 400;
    constexpr size_t fixed_bytes = size_t{4} << 20;
    const size_t bytes = ((size_t{1} << 24) + groups * 256) * (wide ? 4 : 2) +
                         _max_routes * trie_bytes_per_route + fixed_bytes;
    rte_fib_conf config{};
    config.type = RTE_FIB_DIR24_8;
    config.default_nh = default_hop;
    config.max_routes = static_cast<int>(_max_routes + 1);
    config.dir24_8.nh_sz = wide ? RTE_FIB_DIR24_8_4B : RTE_FIB_DIR24_8_2B;
    config.dir24_8.num_tbl8 = static_cast<uint32_t>(groups);
    const int socket = rte_eal_has_hugepages() ? SOCKET_ID_ANY : _heap.emplace(bytes).socket();
    const std::string name = unique_dpdk_name();
    free_abandoned_fib(name);
    _fib.reset(rte_fib_create(name.c_str(), socket, &config), rte_fib_free);
    if (!_fib)
        throw_out_of_dpdk_memory(bytes, concat(_max_routes, " routes"), socket);
}

void RouteTable::lookup_once(const uint32_t *addresses, NextHop *hops, unsigned count) const {
    const std::atomic<NextHop> *by_number = _hops.data();
    const NextHop otherwise = by_number[default_hop].load(std::memory_order_relaxed);
    Burst::Column<uint32_t> queries;
    Burst::Column<uint32_t> positions;
    unsigned query_count = 0;
    for (unsigned i = 0; i < count; ++i) {
        const uint32_t block = (queries[query_count] = addresses[i]) >> 16;
        hops[i] = otherwise;
        positions[query_count] = i;
        query_count += _routed_blocks[block / 64].load(std::memory_order_relaxed) >> block % 64 & 1;
    }
    Burst::Column<uint64_t> numbers;
    if (query_count > 0)
        rte_fib_lookup_bulk(_fib.get(), queries.data(), numbers.data(),
                            static_cast<int>(query_count));
    for (unsigned i = 0; i < query_count; ++i)
        hops[positions[i]] = by_number[numbers[i]].load(std::memory_order_relaxed);
}

/// Looks up under the seqlock, without waiting for a writer to finish. A change rewrites each entry
/// from the old hop to the new, but it may also clear a group of entries that a lookup was just
/// pointed to. That can spoil one lookup, and not two in a row.
void RouteTable::lookup_consistent(const uint32_t *addresses, NextHop *hops, unsigned count) const {
    for (;;) {
        const uint32_t version = _seqlock.read_begin();
        lookup_once(addresses, hops, count);
        bool agreed = true;
        if (__builtin_expect(version % 2, 0)) {
            Burst::Column<NextHop> again;
            lookup_once(addresses, again.data(), count);
            agreed = std::equal(hops, hops + count, again.begin());
        }
        if (__builtin_expect(_seqlock.unchanged_since(version) && agreed, 1))
            return;
    }
}

void RouteTable::lookup(Burst &burst, Burst::Column<NextHop> &hops) const {
    const unsigned size = burst.size;
    if (size == 0)
        return;
    Burst::Column<uint32_t> destinations;
    for (unsigned i = 0; i < size; ++i)
        destinations[i] = net32(burst.ip[i]->destination);
    lookup_consistent(destinations.data(), hops.data(), size);
    finish(burst, hops);
}

unsigned RouteTable::lookup(Burst &burst, const Burst::Column<uint32_t> &marks,
                            Burst::Column<NextHop> &hops) const {
    const size_t known = unchanged() ? _marked_hops.size() : 0;
    Burst::Column<uint32_t> destinations;
    Burst::Column<uint32_t> positions;
    unsigned unmarked = 0;
    for (unsigned i = 0, size = burst.size; i < size; ++i)
        if (const uint32_t number = marks[i] - _first_mark; number < known) {
            hops[i] = _marked_hops[number];
        } else {
            destinations[unmarked] = net32(burst.ip[i]->destination);
            positions[unmarked++] = i;
        }
    if (unmarked > 0) {
        Burst::Column<NextHop> found;
        lookup_consistent(destinations.data(), found.data(), unmarked);
        for (unsigned i = 0; i < unmarked; ++i)
            hops[positions[i]] = found[i];
    }
    finish(burst, hops);
    return burst.size - unmarked;
}

inline void RouteTable::finish(Burst &burst, Burst::Column<NextHop> &hops) const {
    for (unsigned i = 0, size = burst.size; i < size; ++i) {
        hops[i].gateway = hops[i].gateway ? hops[i].gateway : burst.ip[i]->destination;
        if (__builtin_expect(hops[i].output == Route::nowhere, 0))
            burst.set_verdict(i, Verdict::no_route);
    }
}

NextHop RouteTable::lookup(uint32_t address) const {
    NextHop hop{};
    lookup_consistent(&address, &hop, 1);
    return hop;
}

uint32_t RouteTable::share_hop(const Route &route) {
    const HopName name(route.gateway, route.output);
    if (!_shared_hops.count(name)) {
        if (_free_hops.empty())
            throw InputError("there is no room for another next hop: raise SPARE above ",
                             max_per_entry);
        _shared_hops[name] = {_free_hops.back(), 0};
        _hops[_free_hops.back()] = hop_of(route);
        _free_hops.pop_back();
    }
    SharedHop &hop = _shared_hops[name];
    ++hop.routes;
    return hop.number;
}

void RouteTable::drop_hop(const Route &route) {
    const auto hop = _shared_hops.find({route.gateway, route.output});
    if (route.length > 0 && --hop->second.routes == 0) {
        _free_hops.push_back(hop->second.number);
        _shared_hops.erase(hop);
    }
}

void RouteTable::install(const Route &route, bool is_new) {
    if (route.length == 0) {
        _hops[default_hop] = hop_of(route);
        return;
    }
    const uint32_t number = share_hop(route);
    const uint32_t last = route.prefix | ~netmask(route.length);
    for (uint32_t block = route.prefix >> 16; block <= last >> 16; ++block)
        _routed_blocks[block / 64] |= uint64_t{1} << block % 64;
    if (is_new && route.length > 24) {
        ++_split_blocks[route.prefix >> 8];
        // DPDK 22.11 miscounts its groups if such a route arrives with the hop of the one above it.
        _hops[scratch_hop] = hop_of(route);
        check(rte_fib_add(_fib.get(), route.prefix, route.length, scratch_hop), route);
    }
    check(rte_fib_add(_fib.get(), route.prefix, route.length, number), route);
}

void RouteTable::add(const Route &route, bool replace) {
    const std::lock_guard lock(_changing);
    const auto old = _routes.find({route.prefix, route.length});
    const bool is_new = old == _routes.end();
    if (!is_new && !replace)
        throw InputError(format_prefix(route), " has a route already: use set to replace it");
    const bool splits = route.length > 24 && !_split_blocks.count(route.prefix >> 8);
    if (is_new &&
        (_routes.size() == _max_routes || (splits && _split_blocks.size() == _max_split_blocks)))
        throw InputError("there is no room for route ", format_prefix(route),
                         ": remove one, or raise SPARE");

    const std::lock_guard writing(_seqlock);
    install(route, is_new);
    if (!is_new)
        drop_hop(old->second);
    _routes.insert_or_assign({route.prefix, route.length}, route);
}

void RouteTable::remove(const Route &route) {
    const std::lock_guard lock(_changing);
    const auto old = _routes.find({route.prefix, route.length});
    if (old == _routes.end())
        throw InputError(format_prefix(route),
                         " has no route: the table handler lists those there are");

    const std::lock_guard writing(_seqlock);
    if (route.length == 0)
        _hops[default_hop] = no_hop;
    else
        check(rte_fib_delete(_fib.get(), route.prefix, route.length), route);
    if (route.length > 24 && --_split_blocks[route.prefix >> 8] == 0)
        _split_blocks.erase(route.prefix >> 8);
    drop_hop(old->second);
    _routes.erase(old);
}

std::vector<Route> RouteTable::routes() const {
    const std::lock_guard lock(_changing);
    std::vector<Route> routes;
    routes.reserve(_routes.size());
    for (const auto &[prefix, route] : _routes)
        routes.push_back(route);
    return routes;
}

size_t RouteTable::size() const {
    const std::lock_guard lock(_changing);
    return _routes.size();
}

} // namespace nearslice
