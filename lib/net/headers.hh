// Wire formats. Fields are in network byte order, and a header may lie at any address.
#pragma once

#include <cstdint>
#include <cstring>

namespace nearslice {

/// These convert between host and network order, either way.
constexpr uint16_t net16(uint16_t value) {
    return __builtin_bswap16(value);
}
constexpr uint32_t net32(uint32_t value) {
    return __builtin_bswap32(value);
}

template <typename T>
T load(const void *from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

template <typename T>
void store(void *to, T value) {
    std::memcpy(to, &value, sizeof value);
}

inline constexpr unsigned ethernet_header_bytes = 14;
inline constexpr unsigned min_frame_bytes = 60; // like every frame length here, without FCS
inline constexpr uint16_t ethertype_ipv4 = 0x0800;
inline constexpr uint16_t ethertype_ipv6 = 0x86dd;

inline constexpr uint8_t protocol_icmp = 1;
inline constexpr uint8_t protocol_tcp = 6;
inline constexpr uint8_t protocol_udp = 17;
inline constexpr uint8_t protocol_icmpv6 = 58;

struct [[gnu::packed, gnu::may_alias]] Ipv4Header {
    uint8_t version_and_words;
    uint8_t service;
    uint16_t total_length;
    uint16_t identification;
    uint16_t fragment;
    uint8_t ttl;
    uint8_t protocol;
    uint16_t checksum;
    uint32_t source;
    uint32_t destination;

    unsigned version() const {
        return version_and_words >> 4;
    }
    unsigned header_bytes() const {
        return (version_and_words & 15U) * 4;
    }
    unsigned total_bytes() const {
        return net16(total_length);
    }
    bool is_fragment() const {
        return fragment & net16(0x3fff);
    }
    bool is_later_fragment() const {
        return fragment & net16(0x1fff);
    }
    unsigned fragment_offset() const {
        return (net16(fragment) & 0x1fffU) * 8;
    }
    bool is_tcp() const {
        return protocol == protocol_tcp;
    }
    bool is_tcp_or_udp() const {
        return (protocol == protocol_tcp) | (protocol == protocol_udp);
    }

    uint8_t *payload() {
        return reinterpret_cast<uint8_t *>(this) + header_bytes();
    }
    const uint8_t *payload() const {
        return reinterpret_cast<const uint8_t *>(this) + header_bytes();
    }
};
static_assert(sizeof(Ipv4Header) == 20);

/// This bit of `version_and_words`, gathered over a burst, tells whether it may have IPv6.
inline constexpr uint8_t in_version_6_but_not_4 = 0x20;

/// Returns whether `bytes` at `ip` hold a whole IPv4 packet with consistent lengths.
inline bool is_whole_ipv4(const Ipv4Header *ip, unsigned bytes) {
    return bytes >= sizeof(Ipv4Header) && ip->version() == 4 &&
           ip->header_bytes() >= sizeof(Ipv4Header) && ip->total_bytes() >= ip->header_bytes() &&
           ip->total_bytes() <= bytes;
}

inline constexpr unsigned ipv6_header_bytes = 40;
inline constexpr unsigned ipv6_length_at = 4;
inline constexpr unsigned ipv6_protocol_at = 6;
inline constexpr unsigned ipv6_addresses_at = 8;
inline constexpr unsigned ipv6_address_bytes = 16;

inline constexpr unsigned icmp_checksum_at = 2;
inline constexpr unsigned min_quoted_bytes = 8; // of a transport header in an error (RFC 792)

// Sizes of the TCP and UDP headers, and offsets into them.
inline constexpr unsigned tcp_header_bytes = 20;
inline constexpr unsigned udp_header_bytes = 8;
inline constexpr unsigned source_port_at = 0;
inline constexpr unsigned destination_port_at = 2;
inline constexpr unsigned udp_length_at = 4;
inline constexpr unsigned udp_checksum_at = 6;
inline constexpr unsigned tcp_sequence_at = 4;
inline constexpr unsigned tcp_acknowledgement_at = 8;
inline constexpr unsigned tcp_words_at = 12;
inline constexpr unsigned tcp_flags_at = 13;
inline constexpr unsigned tcp_window_at = 14;
inline constexpr unsigned tcp_checksum_at = 16;
inline constexpr uint8_t tcp_fin = 0x01;
inline constexpr uint8_t tcp_syn = 0x02;
inline constexpr uint8_t tcp_rst = 0x04;
inline constexpr uint8_t tcp_psh = 0x08;
inline constexpr uint8_t tcp_ack = 0x10;

/// What an Ethernet frame carries behind any VLAN tags, SNAP and PPPoE headers and MPLS labels, and
/// where that starts, which is at an even offset. PPPoE and MPLS are seen through only to IP.
struct EtherPayload {
    uint16_t type = 0; // an EtherType, in host order; 0 if the frame is too short to say
    unsigned offset = 0;
};

/// Is the part of ether_payload() that is not inlined.
EtherPayload encapsulated_payload(const uint8_t *frame, unsigned bytes);

[[gnu::always_inline]] inline EtherPayload ether_payload(const uint8_t *frame, unsigned bytes) {
    if (__builtin_expect(bytes >= ethernet_header_bytes, 1)) {
        const uint16_t type = net16(load<uint16_t>(frame + ethernet_header_bytes - 2));
        if (__builtin_expect(type == ethertype_ipv4, 1) || type == ethertype_ipv6)
            return {type, ethernet_header_bytes};
    }
    return encapsulated_payload(frame, bytes);
}

/// Where a frame's link headers state the length of what follows them. Each such field counts the
/// bytes from its own end to the end of the packet. An offset is 0 if there is no such field.
struct EnclosingLengths {
    unsigned ieee_802_3_at = 0;
    unsigned pppoe_at = 0;
};

EnclosingLengths enclosing_lengths(const uint8_t *frame, unsigned bytes);

/// Sets those fields for a packet that now ends `end` bytes into the frame, before any padding. An
/// 802.3 length cannot exceed 1,500, and beyond that gives way to the EtherType of jumbo LLC.
void set_enclosing_lengths(uint8_t *frame, unsigned end);

} // namespace nearslice
