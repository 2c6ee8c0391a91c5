// The keys of flow tables, and their hash. Addresses and ports are in network order.
#pragma once

#include "base/error.hh"
#include "base/statistics.hh"
#include "net/address.hh"
#include "net/headers.hh"

#include <cstdint>
#include <string>

namespace nearslice {

/// Mixes up to 128 bits of key. Random seeds keep senders from aiming flows at one slot.
class FlowHasher {
public:
    FlowHasher() : FlowHasher(random_seed(), random_seed()) {}
    constexpr FlowHasher(uint64_t first, uint64_t second)
        : _first_seed(first), _second_seed(second) {}

    uint32_t operator()(uint64_t first, uint64_t second = 0) const {
        uint64_t low = first ^ _first_seed;
        uint64_t high = second ^ _second_seed;
        asm("mulq %1"
            : "+a"(low), "+d"(high)
            :
            : "cc"); // GCC 12 takes __uint128_t through the stack
        return static_cast<uint32_t>((low ^ high) * 0x9e3779b97f4a7c15 >> 32);
    }

private:
    uint64_t _first_seed;
    uint64_t _second_seed;
};

/// This hasher is for choices that must be the same in every process and release.
inline constexpr FlowHasher fixed_hasher(0x243f6a8885a308d3, 0x13198a2e03707344);

/// Maps a hash evenly on to 0 to `count` - 1.
inline uint32_t scale(uint32_t hash, size_t count) {
    return static_cast<uint32_t>(hash * uint64_t{count} >> 32);
}

/// An address, port and protocol in one word, which the protocol keeps from being zero.
struct Endpoint {
    uint64_t bits;

    static Endpoint of(uint32_t address, uint16_t port, uint8_t protocol) {
        return {address | uint64_t{port} << 32 | uint64_t{protocol} << 48};
    }

    uint32_t address() const { return static_cast<uint32_t>(bits); }
    uint16_t port() const { return static_cast<uint16_t>(bits >> 32); }
    uint8_t protocol() const { return static_cast<uint8_t>(bits >> 48); }
    Endpoint at(uint32_t address) const { return of(address, port(), protocol()); }

    bool operator==(const Endpoint &other) const { return bits == other.bits; }
    bool empty() const { return bits == 0; }
    uint32_t hash(const FlowHasher &hasher) const { return hasher(bits); }
};

/// A five-tuple. An ICMP query's identifier is the port of the side that asks, and the other is 0.
struct FlowKey {
    uint64_t addresses; ///< source, destination
    uint64_t ports;     ///< source, destination, protocol

    static FlowKey of(Endpoint source, Endpoint destination) {
        return {source.address() | uint64_t{destination.address()} << 32,
                source.port() | uint64_t{destination.port()} << 16 |
                    uint64_t{source.protocol()} << 32};
    }

    uint8_t protocol() const { return static_cast<uint8_t>(ports >> 32); }
    Endpoint source() const { return Endpoint::of(addresses, ports, protocol()); }
    Endpoint destination() const { return Endpoint::of(addresses >> 32, ports >> 16, protocol()); }
    uint32_t destination_address() const { return static_cast<uint32_t>(addresses >> 32); }
    FlowKey reversed() const { return of(destination(), source()); }
    FlowKey to(uint32_t address) const { return of(source(), destination().at(address)); }

    bool operator==(const FlowKey &other) const {
        return ((addresses ^ other.addresses) | (ports ^ other.ports)) == 0;
    }
    bool empty() const { return ports == 0; }
    uint32_t hash(const FlowHasher &hasher) const { return hasher(addresses, ports); }
};

/// Formats an endpoint like 192.0.2.1:80.
inline std::string format_endpoint(Endpoint endpoint) {
    return concat(format_address(net32(endpoint.address())), ':', net16(endpoint.port()));
}

inline const char *protocol_name(uint8_t protocol) {
    return protocol == protocol_tcp ? "tcp" : protocol == protocol_udp ? "udp" : "icmp";
}

/// Formats a flow like tcp 10.0.0.1:5000 192.0.2.1:80.
inline std::string format_flow(const FlowKey &key) {
    return concat(protocol_name(key.protocol()), ' ', format_endpoint(key.source()), ' ',
                  format_endpoint(key.destination()));
}

} // namespace nearslice
