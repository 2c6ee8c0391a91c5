#include "trace/transport.hh"

#include "net/headers.hh"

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
    if (!is_whole_ipv4(ip, bytes - ip_at))
        return std::nullopt;
    Transport found;
    found.protocol = ip->protocol;
    found.offset = ip_at + ip->header_bytes();
    found.bytes = ip->total_bytes() - ip->header_bytes();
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
    enum Extension { hop_by_hop = 0, routing = 43, fragment = 44, destination = 60 };
    Transport found;
    found.offset = ip_at + ipv6_header_bytes;
    if (found.offset > bytes || frame[ip_at] >> 4 != 6)
        return std::nullopt;
    const unsigned end = found.offset + net16(load<uint16_t>(frame + ip_at + ipv6_length_at));
    if (end > bytes)
        return std::nullopt;
    found.source_at = ip_at + ipv6_addresses_at;
    found.destination_at = found.source_at + ipv6_address_bytes;
    for (uint8_t &next = found.protocol = frame[ip_at + ipv6_protocol_at];
         !found.later_fragment &&
         (next == hop_by_hop || next == routing || next == fragment || next == destination);) {
        const unsigned at = found.offset;
        if (at + 8 > end || (found.offset += next == fragment ? 8 : 8 * (frame[at + 1] + 1)) > end)
            return std::nullopt;
        if (next == destination)
            read_home_address(frame, at, found.offset, found);
        if (next == routing)
            read_routing_header(frame, at, found.offset, found);
        if (next == fragment) {
            const uint16_t offset_and_more = net16(load<uint16_t>(frame + at + 2));
            found.later_fragment = offset_and_more >> 3;
            found.fragment = found.later_fragment || offset_and_more & 1;
        }
        next = frame[at];
    }
    found.bytes = end - found.offset;
    return found;
}

} // namespace

std::optional<Transport> find_transport(const uint8_t *frame, unsigned bytes) {
    const auto [type, ip_at] = ether_payload(frame, bytes);
    if (type == ethertype_ipv4)
        return behind_ipv4(frame, ip_at, bytes);
    return type == ethertype_ipv6 ? behind_ipv6(frame, ip_at, bytes) : std::nullopt;
}

unsigned option_bytes(const uint8_t *option, const uint8_t *end) {
    if (*option == end_of_options || *option == no_operation)
        return 1;
    return end - option >= 2 && option[1] >= 2 && option[1] <= end - option ? option[1] : 0;
}

} // namespace nearslice
