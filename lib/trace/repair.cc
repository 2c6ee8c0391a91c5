#include "trace/repair.hh"

#include "net/checksum.hh"
#include "net/ipv6.hh"
#include "trace/transport.hh"

#include <algorithm>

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

bool repair_transport(uint8_t *frame, const Transport &found) {
    const unsigned address_bytes = found.over_ipv4 ? 4 : ipv6_address_bytes;
    const uint64_t pseudo_header = sum_words(frame + found.source_at, address_bytes) +
                                   sum_words(frame + found.destination_at, address_bytes) +
                                   net16(found.protocol);
    uint8_t *data = frame + found.offset;
    const unsigned bytes = found.bytes;
    if (found.protocol == protocol_tcp && bytes >= tcp_header_bytes)
        return set_checksum(data, bytes, data + tcp_checksum_at, pseudo_header + net16(bytes));
    if (found.protocol == protocol_udp && bytes >= udp_header_bytes)
        return repair_udp(data, bytes, pseudo_header, found.over_ipv4);
    if (found.protocol == (found.over_ipv4 ? protocol_icmp : protocol_icmpv6) && bytes >= 4)
        return set_checksum(data, bytes, data + icmp_checksum_at,
                            found.over_ipv4 ? 0 : pseudo_header + net16(bytes));
    return false;
}

/// Zeros the option that the capture cut, if there is one. A zero ends the list.
void end_options(uint8_t *option, uint8_t *cut) {
    while (option < cut && *option != end_of_options)
        if (const unsigned length = option_bytes(option, cut))
            option += length;
        else
            std::fill(option, cut, end_of_options);
}

/// Returns the length of the header if it has made up a field, and otherwise 0.
unsigned complete_transport(uint8_t *header, unsigned captured, const Transport &found) {
    constexpr uint16_t first_dynamic_port = 49152;
    constexpr uint16_t discard_port = 9;
    unsigned made_up = 0;
    const auto set = [&](unsigned at, auto value) {
        if (at + sizeof value > captured) {
            store(header + at, value);
            ++made_up;
        }
    };
    const bool tcp = found.protocol == protocol_tcp;
    const bool icmp = found.protocol == (found.over_ipv4 ? protocol_icmp : protocol_icmpv6);
    const unsigned header_bytes = tcp ? tcp_header_bytes : udp_header_bytes; // ICMP's has 8 too
    if (found.bytes < header_bytes || !(tcp || icmp || found.protocol == protocol_udp))
        return 0;
    if (icmp) {
        set(0, uint8_t(found.over_ipv4 ? 8 : 128)); // an echo request
    } else {
        set(source_port_at, net16(first_dynamic_port));
        set(destination_port_at, net16(discard_port));
    }
    if (found.protocol == protocol_udp)
        set(udp_length_at, net16(found.bytes));
    if (tcp) {
        set(tcp_words_at, uint8_t{tcp_header_bytes / 4 << 4});
        set(tcp_flags_at, tcp_ack);
        set(tcp_window_at, uint16_t{UINT16_MAX});
        if (captured > tcp_header_bytes && captured < (header[tcp_words_at] >> 4) * 4U)
            end_options(header + tcp_header_bytes, header + captured);
    }
    return made_up ? header_bytes : 0;
}

} // namespace

bool repair_checksums(uint8_t *frame, unsigned bytes) {
    const std::optional<Transport> found = find_transport(frame, bytes);
    if (!found)
        return false;
    bool wrong = false;
    if (found->over_ipv4) {
        const unsigned ip_at = found->source_at - offsetof(Ipv4Header, source);
        wrong = set_checksum(frame + ip_at, found->offset - ip_at,
                             frame + ip_at + offsetof(Ipv4Header, checksum), 0);
    }
    const bool computable = !found->fragment && found->destination_at && found->bytes <= UINT16_MAX;
    return (computable && repair_transport(frame, *found)) || wrong;
}

void fill_in_ip_length(uint8_t *frame, unsigned bytes) {
    const auto [type, ip_at] = ether_payload(frame, bytes);
    uint8_t *packet = frame + ip_at;
    const unsigned length = bytes - ip_at;
    auto *ip = reinterpret_cast<Ipv4Header *>(packet);
    if (length > UINT16_MAX)
        return;
    if (type == ethertype_ipv4 && length >= sizeof *ip && ip->total_length == 0 && ip->is_tcp())
        ip->total_length = net16(length);
    if (type == ethertype_ipv6 && length >= ipv6_header_bytes + tcp_header_bytes &&
        load<uint16_t>(packet + ipv6_length_at) == 0 && packet[ipv6_protocol_at] == protocol_tcp)
        store(packet + ipv6_length_at, net16(length - ipv6_header_bytes));
}

unsigned lost_frame_length(const uint8_t *frame, unsigned bytes) {
    constexpr unsigned max_header_only_bytes = 256;
    const unsigned end = bytes <= max_header_only_bytes ? ip_packet_end(frame, bytes) : 0;
    if (end <= bytes)
        return 0;
    const auto [type, ip_at] = ether_payload(frame, bytes);
    if (type == ethertype_ipv6) {
        const auto *ip = reinterpret_cast<const Ipv6Header *>(frame + ip_at);
        return !follows_labels(frame, ip_at) && ipv6_payload(ip, bytes - ip_at) ? end : 0;
    }
    const auto *ip = reinterpret_cast<const Ipv4Header *>(frame + ip_at);
    const bool sound = ip->header_bytes() >= sizeof *ip && ip_at + ip->header_bytes() <= bytes &&
                       fold(sum_words(ip, ip->header_bytes())) == 0xffff;
    return sound ? end : 0;
}

std::optional<unsigned> complete_headers(uint8_t *frame, unsigned captured, unsigned bytes) {
    const auto [type, ip_at] = ether_payload(frame, captured);
    if (ip_at == 0) // it was cut among its VLAN tags
        return std::nullopt;
    if (type != ethertype_ipv4 && type != ethertype_ipv6)
        return captured;
    const unsigned options_at =
        ip_at + (type == ethertype_ipv4 ? sizeof(Ipv4Header) : ipv6_header_bytes);
    if (captured < options_at)
        return std::nullopt;
    const std::optional<Transport> found = find_transport(frame, bytes);
    if (type == ethertype_ipv6 && (!found || found->offset > captured)) {
        const unsigned claimed = options_at + net16(load<uint16_t>(frame + ip_at + ipv6_length_at));
        const bool was_malformed = claimed > bytes || claimed <= captured;
        return was_malformed ? std::optional(captured) : std::nullopt;
    }
    if (!found)
        return captured;
    if (captured < found->offset)
        end_options(frame + options_at, frame + captured);
    const unsigned made_up =
        found->later_fragment
            ? 0
            : complete_transport(frame + found->offset,
                                 captured - std::min(captured, found->offset), *found);
    return made_up ? found->offset + made_up : captured;
}

} // namespace nearslice
