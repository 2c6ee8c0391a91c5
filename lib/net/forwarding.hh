// The small steps of forwarding. Under FastClick, stock EtherMirror takes the last.
#pragma once

#include "net/burst.hh"
#include "net/checksum.hh"
#include "net/ipv6.hh"

#include <algorithm>

namespace nearslice {

/// Passes an Ethernet frame that holds a whole IPv4 packet, with a header that is valid by RFC
/// 1812, section 5.2.2. It sets `ip_at` to that header's offset. It does so too for the verdict
/// `ipv6`, after which a host that carries IPv6 calls check_ipv6().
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
    if (ether.type != ethertype_ipv4 && ether.type != ethertype_ipv6)
        return Verdict::not_ip;
    ip_at = ether.offset;
    if (ether.type == ethertype_ipv6)
        return Verdict::ipv6;
    const auto *ip = reinterpret_cast<const Ipv4Header *>(frame + ip_at);
    return is_whole_ipv4(ip, bytes - ip_at) && fold(sum_words(ip, ip->header_bytes())) == 0xffff
               ? Verdict::pass
               : Verdict::bad_ip_header;
}

/// Passes a whole IPv6 packet. A length of zero before more headers is that of a jumbogram or of an
/// offloaded segment, and fits no link.
inline Verdict check_ipv6(const Ipv6Header *ip, unsigned bytes) {
    constexpr uint8_t no_next_header = 59;
    return is_whole_ipv6(ip, bytes) && (ip->payload_length || ip->next_header == no_next_header)
               ? Verdict::pass
               : Verdict::bad_ip_header;
}

/// Takes one from the TTL, or from the hop limit. A packet that expires is left as it was.
[[gnu::always_inline]] inline Verdict decrement_ttl(Ipv4Header *ip) {
    if (__builtin_expect(ip->version() == 6, 0)) {
        uint8_t &hop_limit = reinterpret_cast<uint8_t *>(ip)[offsetof(Ipv6Header, hop_limit)];
        if (hop_limit <= 1)
            return Verdict::ttl_expired;
        --hop_limit;
        return Verdict::pass;
    }
    if (__builtin_expect(ip->ttl <= 1, 0))
        return Verdict::ttl_expired;
    --ip->ttl;
    ip->checksum = updated_by_folded(ip->checksum, ttl_change);
    return Verdict::pass;
}

inline void decrement_ttl(Burst &burst) {
    for (unsigned i = 0, size = burst.size; i < size; ++i)
        if (const Verdict verdict = decrement_ttl(burst.ip[i]); verdict != Verdict::pass)
            burst.set_verdict(i, verdict);
}

inline void swap_mac_addresses(uint8_t *frame) {
    std::swap_ranges(frame, frame + 6, frame + 6);
}

} // namespace nearslice
