#include "flow/flow_packet.hh"

#include "net/checksum.hh"

#include <algorithm>
#include <functional>

namespace nearslice {
namespace {

constexpr unsigned icmp_header_bytes = 8;
constexpr unsigned icmp_identifier_at = 4;

enum class IcmpKind { request, reply, error, other };

IcmpKind icmp_kind(uint8_t type) {
    constexpr uint32_t requests = 1 << 8 | 1 << 13 | 1 << 17; // echo, timestamp, address mask
    constexpr uint32_t replies = 1 << 0 | 1 << 14 | 1 << 18;
    constexpr uint32_t errors = 1 << 3 | 1 << 11 | 1 << 12; // unreachable, time exceeded, parameter
    const uint32_t one = type < 32 ? 1U << type : 0;
    return one & requests  ? IcmpKind::request
           : one & replies ? IcmpKind::reply
           : one & errors  ? IcmpKind::error
                           : IcmpKind::other;
}

} // namespace

void set_addresses(Ipv4Header *ip, uint32_t source, uint32_t destination) {
    ip->checksum =
        updated(ip->checksum, change(ip->source, source) + change(ip->destination, destination));
    ip->source = source;
    ip->destination = destination;
}

Verdict check_protocol(const Ipv4Header *ip, unsigned bytes) {
    if (ip->version() != 4 || ip->header_bytes() < sizeof(Ipv4Header))
        return Verdict::bad_ip_header;
    if (!ip->is_tcp_or_udp() && ip->protocol != protocol_icmp)
        return Verdict::unsupported_protocol;
    const bool overlaps =
        ip->is_tcp() && ip->is_later_fragment() && ip->fragment_offset() < tcp_header_bytes;
    return overlaps || ip->header_bytes() > std::min(bytes, ip->total_bytes()) ? Verdict::truncated
                                                                               : Verdict::pass;
}

FlowPacket::FlowPacket(Ipv4Header *ip, unsigned bytes)
    : _ip(ip), _subject(ip),
      _transport_bytes(std::min(bytes, ip->total_bytes()) - ip->header_bytes()) {
    if (_transport_bytes < (ip->is_tcp() ? tcp_header_bytes : udp_header_bytes))
        _verdict = Verdict::truncated;
    else if (ip->protocol == protocol_icmp && icmp_kind(ip->payload()[0]) == IcmpKind::error)
        _verdict = read_quote();
    else
        _verdict = read_key();
}

/// Reads the packet that an ICMP error quotes. The error's checksum and the quoted IP header's must
/// be right (RFC 5508, REQ-3).
Verdict FlowPacket::read_quote() {
    if (_ip->is_fragment() || _ip->header_bytes() + _transport_bytes < _ip->total_bytes())
        return Verdict::truncated;
    auto *quote = reinterpret_cast<Ipv4Header *>(_ip->payload() + icmp_header_bytes);
    const unsigned quote_bytes = _transport_bytes - icmp_header_bytes;
    if (quote_bytes < sizeof(Ipv4Header) || quote_bytes < quote->header_bytes() + min_quoted_bytes)
        return Verdict::truncated;
    if (fold(sum_words(_ip->payload(), _transport_bytes)) != 0xffff ||
        fold(sum_words(quote, quote->header_bytes())) != 0xffff || quote->is_later_fragment() ||
        check_protocol(quote, quote_bytes) != Verdict::pass || quote->source != _ip->destination)
        return Verdict::bad_icmp_error;

    _subject = quote;
    _transport_bytes = quote_bytes - quote->header_bytes();
    if (read_key() != Verdict::pass)
        return Verdict::bad_icmp_error;
    _key = _key.reversed();
    _is_reply = false;
    return Verdict::pass;
}

Verdict FlowPacket::read_key() {
    const uint8_t *transport = _subject->payload();
    uint32_t ports = load<uint32_t>(transport);
    if (_subject->protocol == protocol_icmp) {
        const IcmpKind kind = icmp_kind(transport[0]);
        if (kind != IcmpKind::request && kind != IcmpKind::reply)
            return Verdict::unsupported_protocol;
        _is_reply = kind == IcmpKind::reply;
        ports = uint32_t{load<uint16_t>(transport + icmp_identifier_at)} << (_is_reply ? 16 : 0);
    }
    _key = {load<uint64_t>(&_subject->source), ports | uint64_t{_subject->protocol} << 32};
    return Verdict::pass;
}

uint8_t FlowPacket::tcp_flags() const {
    return _ip->is_tcp() ? _ip->payload()[tcp_flags_at] : 0;
}

void FlowPacket::set_source(Endpoint source) {
    const Endpoint before = _key.source();
    rewrite(!is_error(), before, source);
    if (is_error() && _ip->source == before.address())
        set_addresses(_ip, source.address(), _ip->destination);
}

void FlowPacket::set_destination(Endpoint destination) {
    rewrite(is_error(), _key.destination(), destination);
    if (is_error())
        set_addresses(_ip, _ip->source, destination.address());
}

/// Changes one end of the subject.
void FlowPacket::rewrite(bool source, Endpoint from, Endpoint to) {
    const bool icmp = _subject->protocol == protocol_icmp;
    uint8_t *transport = _subject->payload();
    set_addresses(_subject, source ? to.address() : _subject->source,
                  source ? _subject->destination : to.address());
    if (from.port() != to.port())
        store(transport + (icmp     ? icmp_identifier_at
                           : source ? source_port_at
                                    : destination_port_at),
              to.port());

    const unsigned checksum_at = icmp                 ? icmp_checksum_at
                                 : _subject->is_tcp() ? tcp_checksum_at
                                                      : udp_checksum_at;
    const uint64_t pseudo_header_change = icmp ? 0 : change(from.address(), to.address());
    if (checksum_at + 2 <= _transport_bytes && (!icmp || from.port() != to.port()))
        update_transport_checksum(transport + checksum_at,
                                  fold(pseudo_header_change + change(from.port(), to.port())),
                                  _subject->protocol == protocol_udp);
    if (icmp && std::all_of(transport, transport + _transport_bytes, std::logical_not()))
        store<uint16_t>(transport + checksum_at, 0xffff); // with no other sum, zero would be wrong

    if (is_error()) {
        uint8_t *message = _ip->payload();
        store<uint16_t>(message + icmp_checksum_at, 0);
        store<uint16_t>(message + icmp_checksum_at,
                        ~fold(sum_words(message, _ip->total_bytes() - _ip->header_bytes())));
    }
}

} // namespace nearslice
