// The IPv6 header, and the way over its extension headers to the transport header (RFC 8200).
#pragma once

#include "net/headers.hh"

#include <array>
#include <optional>

namespace nearslice {

/// In network order, so addresses compare as numbers do.
using Ipv6Address = std::array<uint8_t, ipv6_address_bytes>;

struct [[gnu::packed, gnu::may_alias]] Ipv6Header {
    uint32_t version_class_and_label;
    uint16_t payload_length;
    uint8_t next_header;
    uint8_t hop_limit;
    Ipv6Address source;
    Ipv6Address destination;

    unsigned version() const {
        return net32(version_class_and_label) >> 28;
    }
    unsigned total_bytes() const {
        return ipv6_header_bytes + net16(payload_length);
    }
};
static_assert(sizeof(Ipv6Header) == ipv6_header_bytes);

/// Returns whether `bytes` at `ip` hold a whole IPv6 packet.
inline bool is_whole_ipv6(const Ipv6Header *ip, unsigned bytes) {
    return bytes >= sizeof(Ipv6Header) && ip->version() == 6 && ip->total_bytes() <= bytes;
}

inline constexpr uint8_t ipv6_hop_by_hop = 0;
inline constexpr uint8_t ipv6_routing = 43;
inline constexpr uint8_t ipv6_fragment = 44;
inline constexpr uint8_t ipv6_destination_options = 60;

inline constexpr uint8_t icmpv6_echo_request = 128;
inline constexpr uint8_t icmpv6_echo_reply = 129;

/// What follows an IPv6 packet's extension headers. As over IPv4, AH and ESP count as transports.
struct Ipv6Payload {
    uint8_t protocol = 0;
    bool fragment = false;       ///< false for an atomic fragment, which is whole (RFC 6946)
    bool later_fragment = false; ///< it has data at `offset`, and no transport header
    unsigned offset = 0;         ///< from the start of the IPv6 header
    uint32_t identification = 0; ///< of a fragment, in network order
};

/// Walks the extension headers within the first `bytes` of a packet, which include its fixed
/// header, and calls `visit(type, offset, length)` for each. Returns nothing if one is cut short.
template <typename Visit>
std::optional<Ipv6Payload> ipv6_payload(const Ipv6Header *ip, unsigned bytes, Visit visit) {
    constexpr unsigned unit_bytes = 8;
    Ipv6Payload payload;
    payload.protocol = ip->next_header;
    payload.offset = sizeof *ip;
    while (!payload.later_fragment) {
        const uint8_t type = payload.protocol;
        if (type != ipv6_hop_by_hop && type != ipv6_routing && type != ipv6_fragment &&
            type != ipv6_destination_options)
            break;
        if (payload.offset + unit_bytes > bytes)
            return std::nullopt;
        const uint8_t *header = reinterpret_cast<const uint8_t *>(ip) + payload.offset;
        const unsigned length = unit_bytes * (type == ipv6_fragment ? 1 : header[1] + 1);
        if (payload.offset + length > bytes)
            return std::nullopt;
        if (type == ipv6_fragment) {
            const uint16_t offset_and_more = net16(load<uint16_t>(header + 2));
            payload.later_fragment = offset_and_more >> 3;
            payload.fragment |= payload.later_fragment || offset_and_more & 1;
            payload.identification = load<uint32_t>(header + 4);
        }
        visit(type, payload.offset, length);
        payload.protocol = header[0];
        payload.offset += length;
    }
    return payload;
}

inline std::optional<Ipv6Payload> ipv6_payload(const Ipv6Header *ip, unsigned bytes) {
    return ipv6_payload(ip, bytes, [](uint8_t, unsigned, unsigned) {});
}

} // namespace nearslice
