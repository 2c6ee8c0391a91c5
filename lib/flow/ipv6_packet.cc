#include "flow/ipv6_packet.hh"

#include <algorithm>

namespace nearslice {
namespace {

constexpr unsigned echo_identifier_at = 4;

bool has_flows(uint8_t protocol) {
    return protocol == protocol_tcp || protocol == protocol_udp || protocol == protocol_icmpv6;
}

bool has_home_address(const uint8_t *header, unsigned bytes) {
    constexpr uint8_t pad1 = 0;
    constexpr uint8_t home_address = 201;
    for (unsigned at = 2; at + 2 <= bytes; at += header[at] == pad1 ? 1 : 2 + header[at + 1])
        if (header[at] == home_address)
            return true;
    return false;
}

} // namespace

Verdict check_protocol(const Ipv6Header *ip, unsigned bytes) {
    const std::optional<Ipv6Payload> payload = ipv6_payload(ip, std::min(bytes, ip->total_bytes()));
    if (!payload)
        return Verdict::truncated;
    const bool only_the_first_can_tell =
        payload->later_fragment && payload->protocol == ipv6_destination_options;
    return has_flows(payload->protocol) || only_the_first_can_tell ? Verdict::pass
                                                                   : Verdict::unsupported_protocol;
}

Ipv6FlowPacket::Layer::Layer(Ipv6Header *header, unsigned bytes) : ip(header) {
    constexpr unsigned segments_left_at = 3;
    auto *start = reinterpret_cast<uint8_t *>(ip);
    const unsigned end = std::min(bytes, ip->total_bytes());
    const std::optional<Ipv6Payload> found =
        ipv6_payload(ip, end, [&](uint8_t type, unsigned at, unsigned length) {
            if (type == ipv6_routing && start[at + segments_left_at] > 0)
                sums_destination = false;
            if (type == ipv6_destination_options && has_home_address(start + at, length))
                sums_source = false;
        });
    if (!found)
        return;
    payload = *found;
    transport = start + payload.offset;
    transport_bytes = end - payload.offset;
}

void Ipv6FlowPacket::Layer::set_address(bool source, const Ipv6Address &address) {
    const unsigned checksum_at = payload.protocol == protocol_tcp   ? tcp_checksum_at
                                 : payload.protocol == protocol_udp ? udp_checksum_at
                                                                    : icmp_checksum_at;
    Ipv6Address &field = source ? ip->source : ip->destination;
    if ((source ? sums_source : sums_destination) && checksum_at + 2 <= transport_bytes)
        update_transport_checksum(transport + checksum_at, fold(change(field, address)),
                                  payload.protocol == protocol_udp);
    field = address;
}

Ipv6FlowPacket::Ipv6FlowPacket(Ipv6Header *ip, unsigned bytes)
    : _packet(ip, bytes), _subject(_packet) {
    const uint8_t protocol = _packet.payload.protocol;
    if (_packet.transport_bytes < (protocol == protocol_tcp ? tcp_header_bytes : udp_header_bytes))
        _verdict = Verdict::truncated;
    else if (protocol == protocol_icmpv6 && is_icmpv6_error(_packet.transport[0]))
        _verdict = read_quote();
    else
        _verdict = read_key();
}

Verdict Ipv6FlowPacket::read_quote() {
    const unsigned quote_bytes = _packet.transport_bytes - icmpv6_header_bytes;
    if (_packet.payload.fragment || quote_bytes < sizeof(Ipv6Header) ||
        _packet.payload.offset + _packet.transport_bytes < _packet.ip->total_bytes())
        return Verdict::truncated;
    _subject = {reinterpret_cast<Ipv6Header *>(_packet.transport + icmpv6_header_bytes),
                quote_bytes};
    if (_subject.transport_bytes < min_quoted_bytes)
        return Verdict::truncated;
    if (sum_of_error() != 0xffff || _subject.ip->version() != 6 ||
        _subject.payload.later_fragment || _subject.ip->source != _packet.ip->destination ||
        read_key() != Verdict::pass)
        return Verdict::bad_icmp_error;
    _key = _key.reversed();
    return Verdict::pass;
}

Verdict Ipv6FlowPacket::read_key() {
    const uint8_t protocol = _subject.payload.protocol;
    uint32_t ports = load<uint32_t>(_subject.transport);
    if (protocol == protocol_icmpv6) {
        const uint8_t type = _subject.transport[0];
        if (type != icmpv6_echo_request && type != icmpv6_echo_reply)
            return Verdict::unsupported_protocol;
        ports = uint32_t{load<uint16_t>(_subject.transport + echo_identifier_at)}
                << (type == icmpv6_echo_reply ? 16 : 0);
    }
    _key = Ipv6FlowKey::of(_subject.ip, ports, protocol);
    return has_flows(protocol) ? Verdict::pass : Verdict::unsupported_protocol;
}

uint8_t Ipv6FlowPacket::tcp_flags() const {
    return _packet.payload.protocol == protocol_tcp ? _packet.transport[tcp_flags_at] : 0;
}

/// An error that a router on the way sent keeps its own source, outside the quote.
void Ipv6FlowPacket::set_source_address(const Ipv6Address &address) {
    _subject.set_address(!is_error(), address);
    if (!is_error())
        return;
    if (_packet.ip->source == _key.source)
        _packet.ip->source = address;
    seal_error();
}

void Ipv6FlowPacket::set_destination_address(const Ipv6Address &address) {
    _subject.set_address(is_error(), address);
    if (!is_error())
        return;
    _packet.ip->destination = address;
    seal_error();
}

uint16_t Ipv6FlowPacket::sum_of_error() const {
    return fold(sum_words(_packet.ip->source.data(), ipv6_address_bytes) +
                sum_words(_packet.ip->destination.data(), ipv6_address_bytes) +
                net16(_packet.transport_bytes) + net16(protocol_icmpv6) +
                sum_words(_packet.transport, _packet.transport_bytes));
}

void Ipv6FlowPacket::seal_error() {
    store<uint16_t>(_packet.transport + icmp_checksum_at, 0);
    store<uint16_t>(_packet.transport + icmp_checksum_at, ~sum_of_error());
}

} // namespace nearslice
