#include "trace/flows.hh"

#include "net/ipv6.hh"

#include <array>
#include <cstddef>

namespace nearslice {
namespace {

/// A bijection that spreads every bit over the word.
uint64_t scramble(uint64_t word) {
    for (int round = 0; round < 2; ++round)
        word = (word ^ word >> 32) * 0x9e3779b97f4a7c15;
    return word ^ word >> 32;
}

uint64_t hash_of_end(const uint8_t *frame, const FlowFields &fields, unsigned end) {
    std::array<uint64_t, 2> address{};
    std::memcpy(address.data(), frame + fields.addresses_at + end * fields.address_bytes,
                fields.address_bytes);
    const uint64_t port = fields.ports_at ? load<uint16_t>(frame + fields.ports_at + 2 * end) : 0;
    return scramble(scramble(scramble(port << 8 | fields.protocol) ^ address[0]) ^ address[1]);
}

} // namespace

FlowFields FlowFields::find(const uint8_t *frame, unsigned bytes) {
    const auto [type, ip_at] = ether_payload(frame, bytes);
    FlowFields fields;
    unsigned transport_at = 0;
    if (type == ethertype_ipv4 && ip_at + sizeof(Ipv4Header) <= bytes) {
        const auto *ip = reinterpret_cast<const Ipv4Header *>(frame + ip_at);
        fields = {ip_at + unsigned{offsetof(Ipv4Header, source)},
                  4,
                  0,
                  ip->protocol,
                  ip->is_fragment(),
                  ip->identification};
        if (!ip->is_later_fragment() && ip->header_bytes() >= sizeof(Ipv4Header))
            transport_at = ip_at + ip->header_bytes();
    } else if (type == ethertype_ipv6 && ip_at + ipv6_header_bytes <= bytes) {
        const auto *ip = reinterpret_cast<const Ipv6Header *>(frame + ip_at);
        fields = {ip_at + ipv6_addresses_at, ipv6_address_bytes, 0, ip->next_header};
        if (const std::optional<Ipv6Payload> payload = ipv6_payload(ip, bytes - ip_at)) {
            fields.protocol = payload->protocol;
            fields.fragment = payload->fragment;
            fields.identification = payload->identification;
            transport_at = payload->later_fragment ? 0 : ip_at + payload->offset;
        }
    }
    if ((fields.protocol == protocol_tcp || fields.protocol == protocol_udp) &&
        transport_at + 4 <= bytes)
        fields.ports_at = transport_at;
    return fields;
}

FlowId FlowIdentifier::identify(const uint8_t *frame, unsigned bytes) {
    const auto id_of = [&](const FlowFields &fields) {
        const uint64_t from = hash_of_end(frame, fields, 0);
        const uint64_t to = hash_of_end(frame, fields, 1);
        return FlowId{scramble(from) ^ to, scramble(from + to)};
    };
    FlowFields fields = FlowFields::find(frame, bytes);
    const FlowId own = id_of(fields);
    if (!fields.fragment)
        return own;

    constexpr size_t remembered = 1 << 16;
    _datagrams.resize(remembered);
    fields.ports_at = 0;
    if (fields.address_bytes == ipv6_address_bytes) // only its first fragment need show that
        fields.protocol = 0;
    const uint64_t key = scramble(id_of(fields).one_way ^ fields.identification);
    Datagram &datagram = _datagrams[key % remembered];
    if (datagram.key != key)
        datagram = {key, own};
    return datagram.id;
}

} // namespace nearslice
