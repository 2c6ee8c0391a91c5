#include "trace/segment.hh"

#include "net/headers.hh"
#include "trace/transport.hh"

#include <algorithm>

namespace nearslice {
namespace {

/// Repeats the bytes before `start` in front of each `step` of those from there to `end`, and calls
/// `fix_headers(piece, offset, is_last)`.
template <typename FixHeaders>
std::vector<FrameBytes> cut(const FrameBytes &frame, unsigned start, unsigned end, unsigned step,
                            FixHeaders fix_headers) {
    std::vector<FrameBytes> pieces;
    for (unsigned at = start; at < end; at += step) {
        FrameBytes &piece = pieces.emplace_back(frame.begin(), frame.begin() + start);
        piece.insert(piece.end(), frame.begin() + at, frame.begin() + std::min(at + step, end));
        fix_headers(piece, at - start, at + step >= end);
    }
    return pieces;
}

std::vector<FrameBytes> cut_tcp(const FrameBytes &frame, unsigned ip_at, unsigned tcp_at,
                                unsigned end, unsigned mtu) {
    constexpr uint8_t congestion_window_reduced = 0x80;
    if (tcp_at + tcp_header_bytes > end)
        return {};
    const unsigned start =
        tcp_at + std::max(tcp_header_bytes, (frame[tcp_at + tcp_words_at] >> 4) * 4U);
    const unsigned step = mtu - (start - ip_at);
    return cut(frame, start, end, step, [&](FrameBytes &piece, unsigned offset, bool is_last) {
        auto *ip = reinterpret_cast<Ipv4Header *>(&piece[ip_at]);
        if (ip->version() == 4) {
            ip->total_length = net16(piece.size() - ip_at);
            ip->identification = net16(net16(ip->identification) + offset / step);
        } else {
            store(&piece[ip_at + ipv6_length_at], net16(piece.size() - tcp_at));
        }
        uint8_t *tcp = &piece[tcp_at];
        store(tcp + tcp_sequence_at, net32(net32(load<uint32_t>(tcp + tcp_sequence_at)) + offset));
        tcp[tcp_flags_at] &=
            ~((is_last ? 0 : tcp_fin | tcp_psh) | (offset ? congestion_window_reduced : 0));
    });
}

std::vector<FrameBytes> fragment(const FrameBytes &frame, unsigned ip_at, unsigned mtu) {
    constexpr uint16_t more_fragments = 0x2000;
    const auto *whole = reinterpret_cast<const Ipv4Header *>(&frame[ip_at]);
    return cut(frame, ip_at + whole->header_bytes(), ip_at + whole->total_bytes(),
               (mtu - whole->header_bytes()) & ~7U,
               [&](FrameBytes &piece, unsigned offset, bool is_last) {
                   auto *ip = reinterpret_cast<Ipv4Header *>(&piece[ip_at]);
                   const uint16_t more =
                       is_last ? net16(whole->fragment) & more_fragments : more_fragments;
                   ip->total_length = net16(piece.size() - ip_at);
                   ip->fragment = net16(more | ((whole->fragment_offset() + offset) / 8 & 0x1fff));
               });
}

} // namespace

std::vector<FrameBytes> segment(const FrameBytes &frame, unsigned mtu) {
    const auto [type, ip_at] = ether_payload(frame.data(), frame.size());
    const uint8_t *packet = frame.data() + ip_at;
    const unsigned bytes = frame.size() - ip_at;
    const auto *ip = reinterpret_cast<const Ipv4Header *>(packet);
    if (type == ethertype_ipv4 && is_whole_ipv4(ip, bytes))
        return ip->is_tcp() && !ip->is_fragment()
                   ? cut_tcp(frame, ip_at, ip_at + ip->header_bytes(), ip_at + ip->total_bytes(),
                             mtu)
                   : fragment(frame, ip_at, mtu);
    if (type != ethertype_ipv6 || bytes < ipv6_header_bytes || ip->version() != 6 ||
        packet[ipv6_protocol_at] != protocol_tcp)
        return {};
    const unsigned length =
        net16(load<uint16_t>(packet + ipv6_length_at)); // offload may leave it zero
    const unsigned end = ip_at + (length ? std::min(bytes, ipv6_header_bytes + length) : bytes);
    return cut_tcp(frame, ip_at, ip_at + ipv6_header_bytes, end, mtu);
}

FrameBytes shorten(const FrameBytes &frame, unsigned mtu) {
    const auto [type, ip_at] = ether_payload(frame.data(), frame.size());
    const unsigned end = std::max(ip_at, ethernet_header_bytes) + mtu;
    if (end >= frame.size())
        return frame;
    FrameBytes piece(frame.begin(), frame.begin() + end);
    uint8_t *packet = &piece[ip_at];
    auto *ip = reinterpret_cast<Ipv4Header *>(packet);
    if (type == ethertype_ipv4 && ip->version() == 4 && ip->total_bytes() > mtu) {
        ip->total_length = net16(mtu);
    } else if (type == ethertype_ipv6 && ip->version() == 6) {
        store(packet + ipv6_length_at, net16(mtu - ipv6_header_bytes));
    } else {
        return piece;
    }
    if (const std::optional<Transport> found = find_transport(piece.data(), piece.size());
        found && found->protocol == protocol_udp && !found->fragment &&
        found->bytes >= udp_header_bytes)
        store(&piece[found->offset + udp_length_at], net16(found->bytes));
    return piece;
}

} // namespace nearslice
