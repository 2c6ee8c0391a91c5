// IPv6 packets as a flow engine sees them, on the fast path and on the slow one. Only addresses are
// rewritten, as no engine translates the ports of IPv6.
#pragma once

#include "flow/fast_path.hh"
#include "flow/ipv6_key.hh"

namespace nearslice {

/// A TCP or UDP packet without extension headers. It is used as a FastPathPacket is.
class Ipv6FastPathPacket {
public:
    using Header = Ipv6Header;

    static constexpr Ipv6FlowKey no_key = {{}, {}, UINT64_MAX};

    /// The packet must be IPv6, with its fixed header in the buffer.
    [[gnu::always_inline]] static bool is(const Ipv6Header *ip, unsigned bytes) {
        const bool tcp = ip->next_header == protocol_tcp;
        const unsigned needed = sizeof *ip + (tcp ? tcp_header_bytes : udp_header_bytes);
        return (tcp | (ip->next_header == protocol_udp)) &&
               std::min(bytes, ip->total_bytes()) >= needed;
    }

    explicit Ipv6FastPathPacket(Ipv6Header *ip) : _ip(ip) {}

    Ipv6FlowKey key() const {
        return Ipv6FlowKey::of(_ip, load<uint32_t>(transport()), _ip->next_header);
    }

    bool is_tcp() const { return _ip->next_header == protocol_tcp; }
    uint8_t tcp_flags() const { return is_tcp() ? transport()[tcp_flags_at] : 0; }
    uint8_t state_flags() const { return tcp_flags() & (tcp_syn | tcp_fin | tcp_rst); }

    void set_source(const Ipv6Address &address, ChecksumChange change) {
        update_checksum(change);
        _ip->source = address;
    }

    void set_destination(const Ipv6Address &address, ChecksumChange change) {
        update_checksum(change);
        _ip->destination = address;
    }

private:
    uint8_t *transport() const { return reinterpret_cast<uint8_t *>(_ip + 1); }

    void update_checksum(ChecksumChange change) {
        update_transport_checksum(transport() + (is_tcp() ? tcp_checksum_at : udp_checksum_at),
                                  change.transport, !is_tcp());
    }

    Ipv6Header *_ip;
};

/// Passes a packet with whole extension headers and a protocol that has flows.
Verdict check_protocol(const Ipv6Header *ip, unsigned bytes);

/// The packet must have passed check_protocol().
inline Ipv6Payload checked_payload(const Ipv6Header *ip) {
    return ipv6_payload(ip, ip->total_bytes()).value_or(Ipv6Payload{});
}

/// TCP, UDP or an echo, whole or as its first fragment, or an ICMPv6 error that quotes one of
/// those. It is used as a FlowPacket is.
class Ipv6FlowPacket {
public:
    /// The packet must have passed check_protocol(), and must not be a later fragment.
    Ipv6FlowPacket(Ipv6Header *ip, unsigned bytes);

    Verdict verdict() const { return _verdict; }
    const Ipv6FlowKey &key() const { return _key; }
    bool is_error() const { return _subject.ip != _packet.ip; }
    uint8_t tcp_flags() const;

    void set_source_address(const Ipv6Address &address);
    void set_destination_address(const Ipv6Address &address);

private:
    /// An IPv6 header and what follows it.
    struct Layer {
        Layer(Ipv6Header *header, unsigned bytes);

        void set_address(bool source, const Ipv6Address &address);

        Ipv6Header *ip;
        Ipv6Payload payload;
        uint8_t *transport = nullptr;
        unsigned transport_bytes = 0; ///< that are present

        /// A Home Address option, or a routing header with hops left, puts another address in the
        /// checksum's pseudo-header (RFC 6275, section 6.3; RFC 8200, section 8.1).
        bool sums_source = true;
        bool sums_destination = true;
    };

    Verdict read_quote();
    Verdict read_key();
    uint16_t sum_of_error() const;
    void seal_error();

    Layer _packet;
    Layer _subject; ///< the packet itself, or the one that it quotes
    Ipv6FlowKey _key{};
    Verdict _verdict;
};

/// Returns whether an ICMPv6 message is an error, which quotes a packet (RFC 4443, section 2.1).
constexpr bool is_icmpv6_error(uint8_t type) {
    return type < icmpv6_echo_request;
}

inline constexpr unsigned icmpv6_header_bytes = 8;

} // namespace nearslice
