#include "trace/flows.hh"

#include "net/headers.hh"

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

/// Passes the extension headers, and returns where what follows them starts; 0 in a later fragment.
unsigned walk_ipv6(const uint8_t *frame, unsigned ip_at, unsigned bytes, FlowFields &fields) {
    enum Extension { hop_by_hop = 0, routing = 43, fragment = 44, destination = 60 };
    unsigned at = ip_at + ipv6_header_bytes;
    for (uint8_t &next = fields.protocol = frame[ip_at + ipv6_protocol_at]; at + 8 <= bytes;) {
        const uint8_t *header = frame + at;
        if (next != hop_by_hop && next != routing && next != fragment && next != destination)
            break;
        const bool is_fragment = next == fragment;
        next = header[0];
        at += is_fragment ? 8 : 8 * (header[1] + 1);
        if (is_fragment) {
            fields.fragment = true;
            fields.identification = load<uint32_t>(header + 4);
            if (net16(load<uint16_t>(header + 2)) >> 3)
                return 0;
        }
    }
    return at;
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
        fields = {ip_at + ipv6_addresses_at, ipv6_address_bytes};
        transport_at = walk_ipv6(frame, ip_at, bytes, fields);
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
    const uint64_t key = scramble(id_of(fields).one_way ^ fields.identification);
    Datagram &datagram = _datagrams[key % remembered];
    if (datagram.key != key)
        datagram = {key, own};
    return datagram.id;
}

} // namespace nearslice
