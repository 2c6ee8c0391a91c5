#include "trace/transport.hh"

#include "net/ipv6.hh"

#include <cstddef>

namespace nearslice {
namespace {

/// While a source route has hops left, its last address is the final destination (RFC 791).
void read_source_route(const uint8_t *frame, unsigned at, Transport &found) {
    constexpr uint8_t loose = 131;
    constexpr uint8_t strict = 137;
    while (at < found.offset && frame[at] != end_of_options) {
        const unsigned length = option_bytes(frame + at, frame + found.offset);
        if (length == 0)
            return;
        if ((frame[at] == loose || frame[at] == strict) && length >= 7 && frame[at + 2] <= length)
            found.destination_at = at + length - 4;
        at += length;
    }
}

std::optional<Transport> behind_ipv4(const uint8_t *frame, unsigned ip_at, unsigned bytes) {
    const auto *ip = reinterpret_cast<const Ipv4Header *>(frame + ip_at);
    const bool big_tcp = bytes - ip_at > UINT16_MAX && ip->total_length == 0 &&
                         ip->version() == 4 && ip->header_bytes() >= sizeof *ip && ip->is_tcp() &&
                         !ip->is_fragment();
    if (!big_tcp && !is_whole_ipv4(ip, bytes - ip_at))
        return std::nullopt;
    Transport found;
    found.protocol = ip->protocol;
    found.offset = ip_at + ip->header_bytes();
    found.bytes = (big_tcp ? bytes : ip_at + ip->total_bytes()) - found.offset;
    found.over_ipv4 = true;
    found.fragment = ip->is_fragment();
    found.later_fragment = ip->is_later_fragment();
    found.source_at = ip_at + offsetof(Ipv4Header, source);
    found.destination_at = ip_at + offsetof(Ipv4Header, destination);
    read_source_route(frame, ip_at + sizeof *ip, found);
    return found;
}

void read_home_address(const uint8_t *frame, unsigned at, unsigned end, Transport &found) {
    constexpr uint8_t pad1 = 0;
    constexpr uint8_t home_address = 201;
    for (at += 2; at + 2 + ipv6_address_bytes <= end;
         at += frame[at] == pad1 ? 1 : 2 + frame[at + 1])
        if (frame[at] == home_address && frame[at + 1] == ipv6_address_bytes)
            found.source_at = at + 2;
}

void read_routing_header(const uint8_t *frame, unsigned at, unsigned end, Transport &found) {
    enum Type { source_route = 0, mobile = 2, segments = 4 };
    const uint8_t type = frame[at + 2];
    if (const uint8_t hops_left = frame[at + 3]; hops_left == 0)
        return;
    found.destination_at = 0;
    if (end - at < 8 + ipv6_address_bytes)
        return;
    if (type == source_route || type == mobile)
        found.destination_at = end - ipv6_address_bytes;
    else if (type == segments) // its list starts with the last segment (RFC 8754)
        found.destination_at = at + 8;
}

std::optional<Transport> behind_ipv6(const uint8_t *frame, unsigned ip_at, unsigned bytes) {
    const auto *ip = reinterpret_cast<const Ipv6Header *>(frame + ip_at);
    if (!is_whole_ipv6(ip, bytes - ip_at))
        return std::nullopt;
    const bool big_tcp = bytes - ip_at > UINT16_MAX && ip->payload_length == 0;
    const unsigned total_bytes = big_tcp ? bytes - ip_at : ip->total_bytes();
    Transport found;
    found.source_at = ip_at + offsetof(Ipv6Header, source);
    found.destination_at = ip_at + offsetof(Ipv6Header, destination);
    const std::optional<Ipv6Payload> payload =
        ipv6_payload(ip, total_bytes, [&](uint8_t type, unsigned offset, unsigned length) {
            if (type == ipv6_destination_options)
                read_home_address(frame, ip_at + offset, ip_at + offset + length, found);
            if (type == ipv6_routing)
                read_routing_header(frame, ip_at + offset, ip_at + offset + length, found);
        });
    if (!payload || (big_tcp && (payload->protocol != protocol_tcp || payload->fragment)))
        return std::nullopt;
    found.protocol = payload->protocol;
    found.offset = ip_at + payload->offset;
    found.bytes = total_bytes - payload->offset;
    found.fragment = payload->fragment;
    found.later_fragment = payload->later_fragment;
    return found;
}

} // namespace

std::optional<Transport> find_transport(const uint8_t *frame, unsigned bytes) {
    const auto [type, ip_at] = ether_payload(frame, bytes);
    if (type == ethertype_ipv4)
        return behind_ipv4(frame, ip_at, bytes);
    return type == ethertype_ipv6 ? behind_ipv6(frame, ip_at, bytes) : std::nullopt;
}

unsigned ip_packet_end(const uint8_t *frame, unsigned bytes) {
    const auto [type, ip_at] = ether_payload(frame, bytes);
    const auto *ipv4 = reinterpret_cast<const Ipv4Header *>(frame + ip_at);
    const auto *ipv6 = reinterpret_cast<const Ipv6Header *>(frame + ip_at);
    if (type == ethertype_ipv4 && ip_at + sizeof *ipv4 <= bytes && ipv4->version() == 4)
        return ipv4->total_length ? ip_at + ipv4->total_bytes() : 0;
    if (type == ethertype_ipv6 && ip_at + sizeof *ipv6 <= bytes && ipv6->version() == 6)
        return ipv6->payload_length ? ip_at + ipv6->total_bytes() : 0;
    return 0;
}

unsigned option_bytes(const uint8_t *option, const uint8_t *end) {
    if (*option == end_of_options || *option == no_operation)
        return 1;
    return end - option >= 2 && option[1] >= 2 && option[1] <= end - option ? option[1] : 0;
}

} // namespace nearslice
