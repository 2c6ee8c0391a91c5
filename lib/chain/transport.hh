// Reading and rewriting the addresses and ports of TCP and UDP packets.
#pragma once

#include "chain/drop.hh"
#include "net/checksum.hh"

#include <algorithm>

namespace nearslice {

/// Drop::none if the packet has a whole TCP or UDP header, which the other functions here need.
inline Drop check_transport(const Ipv4Header *ip, unsigned bytes) {
    if (__builtin_expect(!ip->is_tcp_or_udp(), 0))
        return Drop::not_tcp_udp;
    if (__builtin_expect(ip->is_fragment(), 0))
        return Drop::fragment;
    if (__builtin_expect(ip->header_bytes() < sizeof(Ipv4Header), 0))
        return Drop::bad_ip_header;
    const unsigned needed = ip->header_bytes() + udp_header_bytes +
                            ip->is_tcp() * (tcp_header_bytes - udp_header_bytes);
    return needed <= std::min(bytes, ip->total_bytes()) ? Drop::none : Drop::truncated;
}

inline uint16_t source_port(const Ipv4Header *ip) {
    return load<uint16_t>(ip->payload() + source_port_at);
}

inline uint16_t destination_port(const Ipv4Header *ip) {
    return load<uint16_t>(ip->payload() + destination_port_at);
}

/// Updates both checksums. TCP and UDP are told apart by arithmetic, not by a branch, because
/// real traffic mixes them unpredictably.
inline void update_checksums(Ipv4Header *ip, uint64_t address_change, uint64_t port_change) {
    const bool tcp = ip->is_tcp();
    uint8_t *field = ip->payload() + udp_checksum_at + tcp * (tcp_checksum_at - udp_checksum_at);
    ip->checksum = updated(ip->checksum, address_change);
    const auto before = load<uint16_t>(field);
    uint16_t after = updated(before, address_change + port_change);
    // RFC 768: zero means "no checksum" and stays, and a computed zero is sent as all ones.
    if (__builtin_expect((before == 0) | (after == 0), 0) && !tcp)
        after = before == 0 ? 0 : 0xffff;
    store(field, after);
}

inline void set_source(Ipv4Header *ip, uint32_t address, uint16_t port) {
    update_checksums(ip, change(ip->source, address), change(source_port(ip), port));
    store(ip->payload() + source_port_at, port);
    ip->source = address;
}

inline void set_destination(Ipv4Header *ip, uint32_t address, uint16_t port) {
    update_checksums(ip, change(ip->destination, address), change(destination_port(ip), port));
    store(ip->payload() + destination_port_at, port);
    ip->destination = address;
}

inline void set_source(Ipv4Header *ip, uint32_t address) {
    update_checksums(ip, change(ip->source, address), 0);
    ip->source = address;
}

inline void set_destination(Ipv4Header *ip, uint32_t address) {
    update_checksums(ip, change(ip->destination, address), 0);
    ip->destination = address;
}

/// How long an idle flow is kept, in seconds.
struct Timeouts {
    uint32_t tcp = 7440; ///< RFC 5382, REQ-5
    uint32_t udp = 300;  ///< RFC 4787, REQ-5

    /// The last second in which a flow that was used at `now` still counts as live.
    uint32_t deadline(const Ipv4Header *ip, uint32_t now) const {
        return now + udp + ip->is_tcp() * (tcp - udp);
    }
};

} // namespace nearslice
