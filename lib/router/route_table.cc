#include "router/route_table.hh"

#include "base/error.hh"
#include "router/offload.hh"

#include <rte_eal.h>
#include <rte_memory.h>
#include <set>

namespace nearslice {
namespace {

// A FIB's answer where no prefix matches is fixed, so each default route lives in that hop.
constexpr uint32_t scratch_hop = 2;
constexpr uint32_t reserved_hops = 3;

constexpr NextHop no_hop = {0, Route::nowhere, false};

uint32_t default_hop_of(const Route &route) {
    return route.prefix.is_ipv6() ? Ipv6Fib::no_match : Ipv4Fib::no_match;
}

} // namespace

RouteTable::HopName RouteTable::hop_name(const Route &route) {
    return {route.gateway.is_unspecified() ? route.prefix.masked(0) : route.gateway, route.output};
}

RouteTable::RouteTable(const std::vector<Route> &routes, uint32_t spare) {
    constexpr uint32_t max_spare = 1U << 22;
    if (spare > max_spare)
        throw InputError("room for ", spare, " more routes is too much: give at most ", max_spare);
    // In order, each route goes next to the last in our maps, in DPDK's trie and in its table.
    const std::vector<Route> sorted = sorted_routes(routes);
    std::set<HopName> hop_names;
    for (const Route &route : sorted) {
        _routes.emplace_hint(_routes.end(), route.key(), route);
        hop_names.insert(hop_name(route));
    }

    FibSize ipv4_size = Ipv4Fib::size_for(sorted, spare);
    _ipv6_size = Ipv6Fib::size_for(sorted, spare);
    const size_t hops = hop_names.size() + spare + reserved_hops;
    const bool wide = ipv4_size.wide_numbers = _ipv6_size.wide_numbers =
        hops >= FibSize::max_narrow;
    const bool has_ipv6 = _ipv6_size.routes > spare;
    const int socket = socket_with(ipv4_size.bytes() + (has_ipv6 ? _ipv6_size.bytes() : 0));
    _ipv4.emplace(ipv4_size, socket);
    if (has_ipv6)
        make_ipv6_fib(socket);

    _hops = std::vector<std::atomic<NextHop>>(
        wide ? sorted.size() + 2 * size_t{spare} + 2 * size_t{reserved_hops} : FibSize::max_narrow);
    _ipv6_gateways.resize(_hops.size());
    _hops[Ipv4Fib::no_match] = _hops[Ipv6Fib::no_match] = no_hop;
    for (uint32_t number = reserved_hops; number < _hops.size(); ++number)
        _free_hops.push_back(number);
    for (const Route &route : sorted)
        install(route, true);

    const HopMarks marks(sorted);
    _first_mark = marks.first;
    for (const auto &[gateway, output] : marks.hops)
        _marked_hops.push_back(_hops[_shared_hops.at(hop_name({0, 0, gateway, output})).number]);
}

/// Returns the socket from which to take that much DPDK memory.
int RouteTable::socket_with(size_t bytes) {
    if (rte_eal_has_hugepages())
        return SOCKET_ID_ANY;
    if (bytes > available_memory())
        throw InputError("the routes need ", bytes >> 20,
                         " MiB, which is more than is free: give fewer routes, or a lower SPARE");
    return _heaps.emplace_back(bytes).socket();
}

void RouteTable::make_ipv6_fib(int socket) {
    _ipv6_if_made = &_ipv6.emplace(_ipv6_size, socket);
}

void RouteTable::lookup_once(const uint32_t *addresses, NextHop *hops, unsigned count) const {
    const Ipv4Fib &fib = *_ipv4;
    const std::atomic<NextHop> *by_number = _hops.data();
    const NextHop otherwise = by_number[Ipv4Fib::no_match].load(std::memory_order_relaxed);
    Burst::Column<uint32_t> queries;
    Burst::Column<uint32_t> positions;
    unsigned query_count = 0;
    for (unsigned i = 0; i < count; ++i) {
        const uint32_t address = queries[query_count] = addresses[i];
        hops[i] = otherwise;
        positions[query_count] = i;
        query_count += fib.may_match(address);
    }
    Burst::Column<uint64_t> numbers;
    if (query_count > 0)
        fib.lookup(queries.data(), numbers.data(), query_count);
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

/// This one does wait for a writer, because a change to the trie frees and reuses many groups.
void RouteTable::lookup_ipv6(Ipv6Fib::Addresses &addresses, NextHop *hops, unsigned count) const {
    for (;; _mm_pause()) {
        const uint32_t version = _seqlock.read_begin();
        if (version % 2)
            continue;
        Burst::Column<uint64_t> numbers;
        if (const Ipv6Fib *fib = _ipv6_if_made.load(std::memory_order_acquire))
            fib->lookup(addresses, numbers.data(), count);
        else
            numbers.fill(Ipv6Fib::no_match);
        for (unsigned i = 0; i < count; ++i)
            hops[i] = _hops[numbers[i]].load(std::memory_order_relaxed);
        if (_seqlock.unchanged_since(version))
            return;
    }
}

/// Replaces the hops that the IPv6 packets of a burst were given as if they were IPv4.
[[gnu::noinline]] void RouteTable::lookup_ipv6(Burst &burst, Burst::Column<NextHop> &hops) const {
    Ipv6Fib::Addresses destinations;
    Burst::Column<uint8_t> positions;
    unsigned count = 0;
    for (unsigned i = 0; i < burst.size; ++i) {
        if (burst.ip[i]->version() != 6)
            continue;
        if (burst.bytes[i] < sizeof(Ipv6Header)) {
            hops[i] = {};
            burst.set_verdict(i, Verdict::bad_ip_header);
            continue;
        }
        destinations[count] = burst.ipv6(i)->destination;
        positions[count++] = i;
    }
    Burst::Column<NextHop> found;
    lookup_ipv6(destinations, found.data(), count);
    for (unsigned i = 0; i < count; ++i)
        hops[positions[i]] = found[i];
}

void RouteTable::lookup(Burst &burst, Burst::Column<NextHop> &hops) const {
    const unsigned size = burst.size;
    if (size == 0)
        return;
    Burst::Column<uint32_t> destinations;
    uint8_t first_bytes = 0;
    for (unsigned i = 0; i < size; ++i) {
        destinations[i] = net32(burst.ip[i]->destination);
        first_bytes |= burst.ip[i]->version_and_words;
    }
    lookup_consistent(destinations.data(), hops.data(), size);
    finish(burst, hops, first_bytes);
}

unsigned RouteTable::lookup(Burst &burst, const Burst::Column<uint32_t> &marks,
                            Burst::Column<NextHop> &hops) const {
    const size_t known = unchanged() ? _marked_hops.size() : 0;
    Burst::Column<uint32_t> destinations;
    Burst::Column<uint32_t> positions;
    unsigned unmarked = 0;
    uint8_t first_bytes = 0;
    for (unsigned i = 0, size = burst.size; i < size; ++i)
        if (const uint32_t number = marks[i] - _first_mark; number < known) {
            hops[i] = _marked_hops[number];
        } else {
            destinations[unmarked] = net32(burst.ip[i]->destination);
            first_bytes |= burst.ip[i]->version_and_words;
            positions[unmarked++] = i;
        }
    if (unmarked > 0) {
        Burst::Column<NextHop> found;
        lookup_consistent(destinations.data(), found.data(), unmarked);
        for (unsigned i = 0; i < unmarked; ++i)
            hops[positions[i]] = found[i];
    }
    finish(burst, hops, first_bytes);
    return burst.size - unmarked;
}

bool RouteTable::marks_agree(const Burst &burst, const Burst::Column<uint32_t> &marks) const {
    for (unsigned i = 0; i < burst.size; ++i) {
        const uint32_t number = marks[i] - _first_mark;
        if (number >= _marked_hops.size())
            continue;
        uint32_t destination = net32(burst.ip[i]->destination);
        NextHop found{};
        lookup_consistent(&destination, &found, 1);
        const NextHop marked = _marked_hops[number];
        if (found.gateway != marked.gateway || found.output != marked.output)
            return !unchanged();
    }
    return true;
}

/// `first_bytes` has every bit that is set in the first byte of a packet that was looked up.
inline void RouteTable::finish(Burst &burst, Burst::Column<NextHop> &hops,
                               uint8_t first_bytes) const {
    if (__builtin_expect(first_bytes & in_version_6_but_not_4, 0))
        lookup_ipv6(burst, hops);
    for (unsigned i = 0, size = burst.size; i < size; ++i) {
        hops[i].gateway = hops[i].gateway ? hops[i].gateway : burst.ip[i]->destination;
        if (__builtin_expect(hops[i].output == Route::nowhere, 0))
            burst.set_verdict(i, Verdict::no_route);
    }
}

NextHop RouteTable::lookup(IpAddress address) const {
    NextHop hop{};
    if (address.is_ipv6()) {
        Ipv6Fib::Addresses addresses = {address.ipv6()};
        lookup_ipv6(addresses, &hop, 1);
    } else {
        const uint32_t ipv4 = address.ipv4();
        lookup_consistent(&ipv4, &hop, 1);
    }
    return hop;
}

uint32_t RouteTable::share_hop(const Route &route) {
    const HopName name = hop_name(route);
    auto hop = _shared_hops.find(name);
    if (hop == _shared_hops.end()) {
        if (_free_hops.empty())
            throw InputError("there is no room for another next hop: raise SPARE above ",
                             FibSize::max_narrow);
        const uint32_t number = _free_hops.front();
        _free_hops.pop_front();
        const IpAddress gateway = name.first;
        _ipv6_gateways[number] = gateway.ipv6();
        _hops[number] = {gateway.is_ipv6() ? number : net32(gateway.ipv4()), route.output,
                         gateway.is_ipv6()};
        hop = _shared_hops.emplace(name, SharedHop{number, 0}).first;
    }
    ++hop->second.routes;
    return hop->second.number;
}

void RouteTable::drop_hop(const Route &route) {
    const auto hop = _shared_hops.find(hop_name(route));
    if (--hop->second.routes == 0) {
        _free_hops.push_back(hop->second.number);
        _shared_hops.erase(hop);
    }
}

void RouteTable::install(const Route &route, bool is_new) {
    const uint32_t number = share_hop(route);
    _hops[route.length == 0 ? default_hop_of(route) : scratch_hop] = _hops[number].load();
    const auto install_in = [&](auto &fib) {
        is_new ? fib.add(route, number, scratch_hop) : fib.replace(route, number);
    };
    if (route.length > 0)
        route.prefix.is_ipv6() ? install_in(*_ipv6) : install_in(*_ipv4);
}

void RouteTable::add(const Route &route, bool replace) {
    const std::lock_guard lock(_changing);
    const auto old = _routes.find(route.key());
    const bool is_new = old == _routes.end();
    if (!is_new && !replace)
        throw InputError(format_prefix(route), " has a route already: use set to replace it");
    if (is_new && route.length > 0) {
        if (route.prefix.is_ipv6() && !_ipv6)
            make_ipv6_fib(socket_with(_ipv6_size.bytes()));
        if (!(route.prefix.is_ipv6() ? _ipv6->has_room_for(route) : _ipv4->has_room_for(route)))
            throw InputError("there is no room for route ", format_prefix(route),
                             ": remove one, or raise SPARE");
    }

    const std::lock_guard writing(_seqlock);
    install(route, is_new);
    if (!is_new)
        drop_hop(old->second);
    _routes.insert_or_assign(route.key(), route);
}

void RouteTable::remove(const Route &route) {
    const std::lock_guard lock(_changing);
    const auto old = _routes.find(route.key());
    if (old == _routes.end())
        throw InputError(format_prefix(route),
                         " has no route: the table handler lists those there are");

    const std::lock_guard writing(_seqlock);
    if (route.length == 0)
        _hops[default_hop_of(route)] = no_hop;
    else
        route.prefix.is_ipv6() ? _ipv6->remove(route) : _ipv4->remove(route);
    drop_hop(old->second);
    _routes.erase(old);
}

std::vector<Route> RouteTable::routes() const {
    const std::lock_guard lock(_changing);
    std::vector<Route> routes;
    routes.reserve(_routes.size());
    for (const auto &[key, route] : _routes)
        routes.push_back(route);
    return routes;
}

size_t RouteTable::size() const {
    const std::lock_guard lock(_changing);
    return _routes.size();
}

} // namespace nearslice
