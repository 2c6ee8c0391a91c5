// IPv6 packets, built a byte at a time from RFC 8200 and 4443.
#pragma once

#include "support.hh"

namespace nearslice {

/// Returns the IPv6 address that a Tuple's number stands for. Both of its halves depend on that.
inline Ipv6Address ipv6_address(uint32_t number) {
    TestPacket address(Bytes(16));
    address.put(0, 4, 0x20010db8);
    address.put(4, 4, number);
    address.put(12, 4, number * 0x01010101);
    return load<Ipv6Address>(address.bytes.data());
}

/// Puts `segment` behind an IPv6 header and fills in its checksum. With `option_units`, a
/// hop-by-hop header of that many 8 bytes comes between.
inline TestPacket ipv6_packet(uint32_t source, uint32_t destination, uint8_t protocol,
                              const Bytes &segment, unsigned option_units = 0) {
    const size_t headers = 40 + 8 * option_units;
    TestPacket packet{Bytes(headers)};
    packet.bytes.insert(packet.bytes.end(), segment.begin(), segment.end());
    packet.put(0, 4, 0x60012345);
    packet.put(4, 2, packet.bytes.size() - 40);
    packet.put(option_units ? 40 : 6, 1, protocol);
    packet.put(7, 1, 64);
    store(&packet.bytes[8], ipv6_address(source));
    store(&packet.bytes[24], ipv6_address(destination));
    if (option_units)
        packet.put(41, 3, (option_units - 1) << 16 | 0x100 | (8 * option_units - 4)); // PadN

    const size_t checksum_at = headers + (protocol == 6 ? 16 : protocol == 17 ? 6 : 2);
    packet.put(checksum_at, 2, 0);
    const unsigned checksum = 0xffff - packet.sum(headers, packet.bytes.size(),
                                                  packet.sum(8, 40) + protocol + segment.size());
    packet.put(checksum_at, 2, checksum || protocol != 17 ? checksum : 0xffff);
    return packet;
}

/// Returns the same TCP, UDP or echo message over IPv6.
inline TestPacket as_ipv6(const TestPacket &ipv4, unsigned option_units = 0) {
    Bytes segment(ipv4.bytes.begin() + ipv4.header(), ipv4.bytes.end());
    const bool is_echo = ipv4.bytes[9] == 1;
    if (is_echo)
        segment[0] = segment[0] == 8 ? 128 : 129;
    return ipv6_packet(ipv4.get(12, 4), ipv4.get(16, 4), is_echo ? 58 : ipv4.bytes[9], segment,
                       option_units);
}

/// Of a packet from ipv6_packet(), with any hop-by-hop header.
inline size_t ipv6_headers(const TestPacket &packet) {
    return packet.bytes[6] == 0 ? 48 + 8 * packet.bytes[41] : 40;
}

/// Time exceeded, quoting the headers and up to `more` bytes of `subject`.
inline TestPacket icmpv6_error(uint32_t reporter, const TestPacket &subject, size_t more) {
    Bytes message = {3, 0, 0, 0, 0, 0, 0, 0};
    message.insert(message.end(), subject.bytes.begin(),
                   subject.bytes.begin() +
                       std::min(subject.bytes.size(), ipv6_headers(subject) + more));
    return ipv6_packet(reporter, subject.get(12, 4), 58, message);
}

inline std::vector<TestPacket> ipv6_fragments_of(const TestPacket &whole, uint32_t identification,
                                                 size_t step = 24) {
    std::vector<TestPacket> pieces;
    const size_t headers = ipv6_headers(whole);
    const size_t next_header_at = headers == 40 ? 6 : 40;
    const auto begin = whole.bytes.begin();
    for (size_t at = headers; at < whole.bytes.size(); at += step) {
        TestPacket &piece = pieces.emplace_back(Bytes(begin, begin + headers));
        piece.bytes.resize(headers + 8);
        piece.bytes.insert(piece.bytes.end(), begin + at,
                           begin + std::min(at + step, whole.bytes.size()));
        piece.put(4, 2, piece.bytes.size() - 40);
        piece.put(next_header_at, 1, 44);
        piece.put(headers, 1, whole.bytes[next_header_at]);
        piece.put(headers + 2, 2, (at - headers) | (at + step < whole.bytes.size()));
        piece.put(headers + 4, 4, identification);
    }
    return pieces;
}

} // namespace nearslice
