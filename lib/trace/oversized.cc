#include "trace/oversized.hh"

#include "net/ipv6.hh"
#include "trace/transport.hh"

#include <algorithm>
#include <utility>

namespace nearslice {
namespace {

constexpr unsigned extension_unit_bytes = 8;

/// Where a packet is cut, in bytes from the start of its frame.
struct Cutting {
    unsigned ip_at;
    unsigned data_at; ///< what comes before is repeated in each piece
    unsigned end;
};

void set_lengths(FrameBytes &frame, unsigned ip_at) {
    auto *ip = reinterpret_cast<Ipv4Header *>(&frame[ip_at]);
    if (ip->version() == 4)
        ip->total_length = net16(frame.size() - ip_at);
    else
        store(&frame[ip_at + ipv6_length_at], net16(frame.size() - ip_at - ipv6_header_bytes));
    set_enclosing_lengths(frame.data(), frame.size());
}

/// Each piece but the last has as many times `unit` bytes of data as fit. Calls
/// `fix_headers(piece, offset, is_last)` with each, in order.
template <typename FixHeaders>
std::vector<FrameBytes> cut(const FrameBytes &frame, Cutting where, unsigned mtu, unsigned unit,
                            FixHeaders fix_headers) {
    const unsigned header_bytes = where.data_at - where.ip_at;
    if (header_bytes > mtu / 2)
        return {};
    const unsigned step = (mtu - header_bytes) / unit * unit;
    std::vector<FrameBytes> pieces;
    for (unsigned at = where.data_at; at < where.end; at += step) {
        FrameBytes &piece = pieces.emplace_back(frame.begin(), frame.begin() + where.data_at);
        piece.insert(piece.end(), frame.begin() + at,
                     frame.begin() + std::min(at + step, where.end));
        set_lengths(piece, where.ip_at);
        fix_headers(piece.data(), at - where.data_at, at + step >= where.end);
    }
    return pieces;
}

std::vector<FrameBytes> cut_tcp(const FrameBytes &frame, unsigned ip_at, const Transport &found,
                                unsigned mtu) {
    constexpr uint8_t congestion_window_reduced = 0x80;
    if (found.bytes < tcp_header_bytes)
        return {};
    const unsigned header_bytes =
        std::max(tcp_header_bytes, (frame[found.offset + tcp_words_at] >> 4) * 4U);
    const Cutting where = {ip_at, found.offset + header_bytes, found.offset + found.bytes};
    unsigned number = 0;
    return cut(frame, where, mtu, 1, [&](uint8_t *piece, unsigned offset, bool is_last) {
        if (auto *ip = reinterpret_cast<Ipv4Header *>(piece + ip_at); found.over_ipv4)
            ip->identification = net16(net16(ip->identification) + number++);
        uint8_t *tcp = piece + found.offset;
        store(tcp + tcp_sequence_at, net32(net32(load<uint32_t>(tcp + tcp_sequence_at)) + offset));
        tcp[tcp_flags_at] &=
            ~((is_last ? 0 : tcp_fin | tcp_psh) | (offset ? congestion_window_reduced : 0));
    });
}

std::vector<FrameBytes> fragment_ipv4(const FrameBytes &frame, Cutting where, unsigned mtu) {
    constexpr uint16_t more_fragments = 0x2000;
    return cut(frame, where, mtu, 8, [&](uint8_t *piece, unsigned offset, bool is_last) {
        auto *ip = reinterpret_cast<Ipv4Header *>(piece + where.ip_at);
        const uint16_t more = is_last ? net16(ip->fragment) & more_fragments : more_fragments;
        ip->fragment = net16(more | ((ip->fragment_offset() + offset) / 8 & 0x1fff));
    });
}

/// The fragment header follows those that routers read (RFC 8200, section 4.5).
std::vector<FrameBytes> fragment_ipv6(FrameBytes &frame, unsigned ip_at, unsigned end, unsigned mtu,
                                      uint32_t identification) {
    constexpr uint16_t more_fragments = 1;
    unsigned next_header_at = ip_at + ipv6_protocol_at;
    unsigned fragment_at = ip_at + ipv6_header_bytes;
    bool is_fragment = false;
    ipv6_payload(reinterpret_cast<const Ipv6Header *>(&frame[ip_at]), end - ip_at,
                 [&](uint8_t type, unsigned offset, unsigned length) {
                     if (is_fragment || type == ipv6_destination_options)
                         return;
                     is_fragment = type == ipv6_fragment;
                     next_header_at = ip_at + offset;
                     fragment_at = next_header_at + (is_fragment ? 0 : length);
                 });
    if (!is_fragment) {
        frame.insert(frame.begin() + fragment_at, extension_unit_bytes, 0);
        frame[fragment_at] = std::exchange(frame[next_header_at], ipv6_fragment);
        store(&frame[fragment_at + 4], net32(identification));
        end += extension_unit_bytes;
    }
    const Cutting where = {ip_at, fragment_at + extension_unit_bytes, end};
    return cut(frame, where, mtu, 8, [&](uint8_t *piece, unsigned offset, bool is_last) {
        uint8_t *field = piece + fragment_at + 2;
        store(field,
              net16((net16(load<uint16_t>(field)) + offset) | (is_last ? 0 : more_fragments)));
    });
}

/// Linux gives an IPv6 packet over 64 KiB a hop-by-hop header that holds only its length (RFC
/// 2675), and takes that away again when it makes the segments.
void remove_jumbo_header(FrameBytes &frame, unsigned ip_at) {
    const unsigned at = ip_at + ipv6_header_bytes;
    if (at + extension_unit_bytes > frame.size())
        return;
    auto *ip = reinterpret_cast<Ipv6Header *>(&frame[ip_at]);
    if (ip->version() != 6 || ip->payload_length != 0 || ip->next_header != ipv6_hop_by_hop ||
        std::memcmp(&frame[at + 1], "\x00\xc2\x04", 3) != 0)
        return;
    ip->next_header = frame[at];
    frame.erase(frame.begin() + at, frame.begin() + at + extension_unit_bytes);
    fill_in_ip_length(frame.data(), frame.size());
}

} // namespace

std::vector<FrameBytes> segment(FrameBytes frame, unsigned mtu, uint32_t identification) {
    const auto [type, ip_at] = ether_payload(frame.data(), frame.size());
    if (type == ethertype_ipv6)
        remove_jumbo_header(frame, ip_at);
    const std::optional<Transport> found = find_transport(frame.data(), frame.size());
    if (!found)
        return {};
    if (found->protocol == protocol_tcp && !found->fragment)
        return cut_tcp(frame, ip_at, *found, mtu);
    const unsigned end = found->offset + found->bytes;
    return found->over_ipv4 ? fragment_ipv4(frame, {ip_at, found->offset, end}, mtu)
                            : fragment_ipv6(frame, ip_at, end, mtu, identification);
}

FrameBytes shorten(FrameBytes frame, unsigned mtu) {
    const auto [type, ip_at] = ether_payload(frame.data(), frame.size());
    if (type == ethertype_ipv6)
        remove_jumbo_header(frame, ip_at);
    const unsigned end = std::max(ip_at, ethernet_header_bytes) + mtu;
    if (end >= frame.size())
        return frame;
    const std::optional<Transport> found = find_transport(frame.data(), frame.size());
    const bool cuts_packet =
        (found ? found->offset + found->bytes : ip_packet_end(frame.data(), frame.size())) > end;
    frame.resize(end);
    if (!cuts_packet)
        return frame;
    set_lengths(frame, ip_at);
    if (const std::optional<Transport> left = find_transport(frame.data(), end);
        left && left->protocol == protocol_udp && !left->fragment &&
        left->bytes >= udp_header_bytes)
        store(&frame[left->offset + udp_length_at], net16(left->bytes));
    return frame;
}

} // namespace nearslice
