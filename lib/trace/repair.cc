#include "trace/repair.hh"

#include "net/checksum.hh"

namespace nearslice {
namespace {

/// Sets the checksum at `field`, which lies in `data`. Returns whether it was wrong.
bool set_checksum(uint8_t *data, unsigned bytes, uint8_t *field, uint64_t pseudo_header) {
    const uint16_t sum = fold(pseudo_header + sum_words(data, bytes));
    if (sum == 0xffff)
        return false;
    const uint16_t others = fold(sum + change<uint16_t>(load<uint16_t>(field), 0));
    store(field, static_cast<uint16_t>(~others));
    return true;
}

bool repair_udp(uint8_t *udp, unsigned bytes, uint64_t pseudo_header, bool optional) {
    const unsigned length = net16(load<uint16_t>(udp + udp_length_at));
    uint8_t *field = udp + udp_checksum_at;
    if (length < udp_header_bytes || length > bytes || (optional && load<uint16_t>(field) == 0))
        return false;
    const bool wrong = set_checksum(udp, length, field, pseudo_header + net16(length));
    if (load<uint16_t>(field) == 0)
        store<uint16_t>(field, 0xffff);
    return wrong;
}

bool repair_transport(uint8_t protocol, uint8_t *data, unsigned bytes, uint64_t addresses,
                      bool over_ipv4) {
    const uint64_t pseudo_header = addresses + net16(protocol);
    if (protocol == protocol_tcp && bytes >= tcp_header_bytes)
        return set_checksum(data, bytes, data + tcp_checksum_at, pseudo_header + net16(bytes));
    if (protocol == protocol_udp && bytes >= udp_header_bytes)
        return repair_udp(data, bytes, pseudo_header, over_ipv4);
    if (protocol == (over_ipv4 ? protocol_icmp : protocol_icmpv6) && bytes >= 4)
        return set_checksum(data, bytes, data + icmp_checksum_at,
                            over_ipv4 ? 0 : pseudo_header + net16(bytes));
    return false;
}

bool repair_ipv4(uint8_t *packet, unsigned bytes) {
    auto *ip = reinterpret_cast<Ipv4Header *>(packet);
    if (!is_whole_ipv4(ip, bytes))
        return false;
    const bool header_wrong =
        set_checksum(packet, ip->header_bytes(), packet + offsetof(Ipv4Header, checksum), 0);
    const bool payload_wrong =
        !ip->is_fragment() &&
        repair_transport(ip->protocol, ip->payload(), ip->total_bytes() - ip->header_bytes(),
                         uint64_t{ip->source} + ip->destination, true);
    return header_wrong || payload_wrong;
}

bool repair_ipv6(uint8_t *packet, unsigned bytes) {
    constexpr uint8_t hop_by_hop_options = 0;
    constexpr uint8_t destination_options = 60;
    if (bytes < ipv6_header_bytes)
        return false;
    const unsigned end = ipv6_header_bytes + net16(load<uint16_t>(packet + ipv6_length_at));
    uint8_t protocol = packet[ipv6_protocol_at];
    unsigned at = ipv6_header_bytes;
    if (end > bytes)
        return false;
    while ((protocol == hop_by_hop_options || protocol == destination_options) && at + 2 <= end) {
        protocol = packet[at];
        at += 8 * (packet[at + 1] + 1);
    }
    return at <= end &&
           repair_transport(protocol, packet + at, end - at,
                            sum_words(packet + ipv6_addresses_at, 2 * ipv6_address_bytes), false);
}

} // namespace

bool repair_checksums(uint8_t *frame, unsigned bytes) {
    const EtherPayload payload = ether_payload(frame, bytes);
    if (payload.type == ethertype_ipv4)
        return repair_ipv4(frame + payload.offset, bytes - payload.offset);
    return payload.type == ethertype_ipv6 &&
           repair_ipv6(frame + payload.offset, bytes - payload.offset);
}

} // namespace nearslice
