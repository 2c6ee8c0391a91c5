// The small steps of forwarding. Under FastClick, stock DecIPTTL and EtherMirror take the last two;
// these give the embedded host the same results.
#pragma once

#include "net/burst.hh"
#include "net/checksum.hh"

#include <algorithm>

namespace nearslice {

/// Passes an Ethernet frame, tagged or not, that holds a whole IPv4 packet with a header that is
/// valid by RFC 1812, section 5.2.2. It sets `ip_at` to that header's offset.
[[gnu::always_inline]] inline Verdict check_frame(const uint8_t *frame, unsigned bytes,
                                                  unsigned &ip_at) {
    constexpr uint32_t plain_ipv4 = 0x450008; // the type, then version 4 and five words
    if (__builtin_expect(bytes >= ethernet_header_bytes + sizeof(Ipv4Header) &&
                             (load<uint32_t>(frame + 12) & 0xffffff) == plain_ipv4,
                         1)) {
        ip_at = ethernet_header_bytes;
        const auto *ip = reinterpret_cast<const Ipv4Header *>(frame + ip_at);
        const bool fits =
            ip->total_bytes() - sizeof(Ipv4Header) <= bytes - ip_at - sizeof(Ipv4Header);
        return fits && fold(sum_words(ip, sizeof(Ipv4Header))) == 0xffff ? Verdict::pass
                                                                         : Verdict::bad_ip_header;
    }
    const EtherPayload ether = ether_payload(frame, bytes);
    if (ether.type != ethertype_ipv4)
        return ether.type == ethertype_ipv6 ? Verdict::ipv6 : Verdict::not_ip;
    ip_at = ether.offset;
    const auto *ip = reinterpret_cast<const Ipv4Header *>(frame + ip_at);
    return is_whole_ipv4(ip, bytes - ip_at) && fold(sum_words(ip, ip->header_bytes())) == 0xffff
               ? Verdict::pass
               : Verdict::bad_ip_header;
}

inline void decrement_ttl(Burst &burst) {
    for (unsigned i = 0; i < burst.size; ++i) {
        Ipv4Header *ip = burst.ip[i];
        if (ip->ttl <= 1)
            burst.set_verdict(i, Verdict::ttl_expired);
        --ip->ttl;
        ip->checksum = updated(ip->checksum, change<uint16_t>(net16(0x0100), 0));
    }
}

inline void swap_mac_addresses(uint8_t *frame) {
    std::swap_ranges(frame, frame + 6, frame + 6);
}

} // namespace nearslice
