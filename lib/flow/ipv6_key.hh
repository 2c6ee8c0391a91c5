// The key of an IPv6 flow, and what a change of its addresses does to a checksum.
#pragma once

#include "flow/flow_key.hh"
#include "net/checksum.hh"
#include "net/ip_address.hh"

namespace nearslice {

/// A five-tuple, whose ports and protocol are laid out as a FlowKey's.
struct Ipv6FlowKey {
    Ipv6Address source;
    Ipv6Address destination;
    uint64_t ports;

    /// `ports` are as they lie in a TCP header.
    static Ipv6FlowKey of(const Ipv6Header *ip, uint32_t ports, uint8_t protocol) {
        return {ip->source, ip->destination, ports | uint64_t{protocol} << 32};
    }

    uint8_t protocol() const { return static_cast<uint8_t>(ports >> 32); }
    const Ipv6Address &destination_address() const { return destination; }
    Ipv6FlowKey reversed() const {
        return {destination, source, FlowKey{0, ports}.reversed().ports};
    }
    Ipv6FlowKey to(const Ipv6Address &address) const { return {source, address, ports}; }

    bool operator==(const Ipv6FlowKey &other) const {
        return std::memcmp(this, &other, sizeof other) == 0;
    }
    bool empty() const { return ports == 0; }
    uint32_t hash(const FlowHasher &hasher) const {
        return hasher(uint64_t{digest(source, hasher)} << 32 | digest(destination, hasher), ports);
    }

    static uint32_t digest(const Ipv6Address &address, const FlowHasher &hasher) {
        return hasher(load<uint64_t>(&address[0]), load<uint64_t>(&address[8]));
    }
};
static_assert(sizeof(Ipv6FlowKey) == 40, "it is compared as bytes, so it must have no padding");

/// Returns what replacing an address adds to a sum.
inline uint64_t change(const Ipv6Address &from, const Ipv6Address &to) {
    uint64_t sum = 0;
    for (unsigned at = 0; at < ipv6_address_bytes; at += 4)
        sum += change(load<uint32_t>(&from[at]), load<uint32_t>(&to[at]));
    return sum;
}

/// Formats a flow like tcp [2001:db8::1]:5000 [2001:db8::2]:80.
inline std::string format_flow(const Ipv6FlowKey &key) {
    const FlowKey ports{0, key.ports};
    return concat(protocol_name(key.protocol()), " [", IpAddress(key.source).text(),
                  "]:", net16(ports.source().port()), " [", IpAddress(key.destination).text(),
                  "]:", net16(ports.destination().port()));
}

} // namespace nearslice
