// Reads and rewrites the headers that place a packet in a flow: TCP, UDP and ICMP echo, over IPv4
// and IPv6. A rewrite leaves every checksum as right or as wrong as it was.
#pragma once

#include "net/ipv6.hh"
#include "trace/transport.hh"

namespace nearslice {

struct Endpoints {
    /// In network order. An IPv4 address takes the first four bytes, and the rest are zeros.
    struct End {
        Ipv6Address address{};
        uint16_t port = 0; ///< for an echo, the identifier at both ends
    };

    End source;
    End destination;
    uint8_t protocol = 0;
    bool is_ipv4 = false;

    Endpoints reversed() const { return {destination, source, protocol, is_ipv4}; }

    /// Returns whether the source sorts before the destination, which tells the directions apart.
    bool ascends() const { return std::memcmp(&source, &destination, sizeof source) <= 0; }

    uint64_t hash() const;
    uint64_t hash_of_both_ways() const { return ascends() ? hash() : reversed().hash(); }
};

/// Where a frame's headers lie.
struct FlowHeaders {
    enum Kind { tcp, udp, echo_request, echo_reply, later_fragment };

    Kind kind;
    unsigned ip_at;
    Transport transport;
    unsigned transport_header_bytes;

    /// Returns nothing for any other kind of packet, and for one whose lengths disagree.
    static std::optional<FlowHeaders> find(const uint8_t *frame, unsigned bytes);

    /// Returns those of the outermost IP header. A later fragment's ports are 0.
    Endpoints endpoints(const uint8_t *frame) const;
    void set_endpoints(uint8_t *frame, const Endpoints &ends) const;

    /// Returns the TCP flags, which are 0 for any other kind.
    uint8_t tcp_flags(const uint8_t *frame) const {
        return kind == tcp ? frame[transport.offset + tcp_flags_at] : 0;
    }

    /// Returns the number that the fragments of one datagram share.
    uint32_t identification(const uint8_t *frame) const;

    /// Updates the transport checksum for changes to the transport header and to the pseudo-header,
    /// which ICMP over IPv4 does not have.
    void update_checksum(uint8_t *frame, uint64_t own_change, uint64_t pseudo_header_change) const;
};

/// Writes a request that `reply` could answer: a bare SYN, ACK, datagram or echo request, behind
/// the same link headers and with `payload_bytes` of zeros. Returns its length, or 0 if `reply` has
/// no ports or the request would exceed `max_bytes`.
unsigned make_up_request(const uint8_t *reply, const FlowHeaders &headers, unsigned payload_bytes,
                         uint8_t *request, unsigned max_bytes);

/// The passes after which shift_flow_port() gives a port again.
inline constexpr unsigned fresh_passes = 65536 - 1024;

/// Moves the higher of a TCP or UDP frame's ports, which is usually the client's, by a step for
/// each `pass` after the first. Addresses stay, so routes still match, and the two directions stay
/// a pair. Returns where the bytes that it has changed end.
unsigned shift_flow_port(uint8_t *frame, unsigned bytes, uint64_t pass);

} // namespace nearslice
