// DPDK's two forwarding tables, which map a prefix to a number.
//
// One thread at a time may change a table, while others look up. Such a lookup may be wrong, and
// RouteTable sees to that. Neither table is given the default route.
#pragma once

#include "net/burst.hh"
#include "router/routes.hh"

#include <atomic>
#include <map>
#include <memory>

struct rte_fib;
struct rte_fib6;

namespace nearslice {

/// A table's room. Beyond its first 24 bits, each byte of a prefix needs a group of 256 entries.
struct FibSize {
    /// Two-byte entries have 15 bits for a number, or for a group.
    static constexpr size_t max_narrow = 32767;

    size_t routes = 0;
    size_t groups = 0;
    bool wide_numbers = false; ///< whether a number may reach `max_narrow`

    size_t allocated_groups() const;
    bool wide() const { return wide_numbers || allocated_groups() >= max_narrow; }
    size_t bytes() const;
};

/// DIR-24-8.
class Ipv4Fib {
public:
    /// The answer where no prefix matches.
    static constexpr uint32_t no_match = 0;

    /// Returns the room for the IPv4 ones of `sorted`, and `spare` more.
    static FibSize size_for(const std::vector<Route> &sorted, uint32_t spare);

    Ipv4Fib(const FibSize &size, int socket);

    bool has_room_for(const Route &route) const;

    /// DPDK 22.11 miscounts its groups if a new route arrives with the number of the one above it.
    /// So it first gets `equal_number`, which means the same as `number` and which no route has.
    void add(const Route &route, uint32_t number, uint32_t equal_number);
    void replace(const Route &route, uint32_t number);
    void remove(const Route &route);

    /// Returns false if no prefix has ever covered any of an address's /16. That spares most
    /// addresses a look into the table, whose 32 MiB seldom stay in the caches.
    bool may_match(uint32_t address) const {
        const uint32_t block = address >> 16;
        return _routed_blocks[block / 64].load(std::memory_order_relaxed) >> block % 64 & 1;
    }

    /// `addresses` are in host order.
    void lookup(uint32_t *addresses, uint64_t *numbers, unsigned count) const;

private:
    std::shared_ptr<rte_fib> _fib;
    std::array<std::atomic<uint64_t>, 1024> _routed_blocks{};
    FibSize _size;
    size_t _routes = 0;
    std::map<uint32_t, uint32_t> _split_blocks; ///< routes longer than /24, by their /24
};

/// A trie, with a first step of 24 bits and then steps of 8. It is used as an Ipv4Fib is.
///
/// DPDK 22.11 sets groups aside for each new prefix, even those that it shares, and never takes
/// them back, so that a table fills up as routes come and go. Prefixes are therefore added to and
/// removed from its RIB directly, the FIB only changes their numbers, and this class counts the
/// groups.
class Ipv6Fib {
public:
    static constexpr uint32_t no_match = 1;

    /// Returns the room for the IPv6 ones of `sorted`, and `spare` more of up to 48 bits.
    static FibSize size_for(const std::vector<Route> &sorted, uint32_t spare);

    Ipv6Fib(const FibSize &size, int socket);

    bool has_room_for(const Route &route) const;
    void add(const Route &route, uint32_t number, uint32_t equal_number);
    void replace(const Route &route, uint32_t number);
    void remove(const Route &route);

    /// A lookup that a change overtakes may read past its address, into the one that is spare.
    using Addresses = std::array<Ipv6Address, Burst::capacity + 1>;
    void lookup(Addresses &addresses, uint64_t *numbers, unsigned count) const;

private:
    std::shared_ptr<rte_fib6> _fib;
    FibSize _size;
    size_t _routes = 0;
    std::map<Route::Key, uint32_t> _groups; ///< the routes that need each, by the prefix it divides
};

} // namespace nearslice
