// The small steps of forwarding. Under FastClick, stock elements take them: Classifier,
// CheckIPHeader, DecIPTTL and EtherMirror. These give the embedded host the same results.
#pragma once

#include "chain/burst.hh"
#include "net/checksum.hh"

#include <algorithm>

namespace nearslice {

/// Drop::none for an untagged Ethernet frame that holds a whole IPv4 packet with a valid header.
inline Drop check_frame(const uint8_t *frame, unsigned bytes) {
    if (bytes < ethernet_header_bytes ||
        load<uint16_t>(frame + ethernet_header_bytes - 2) != net16(ethertype_ipv4))
        return Drop::not_ipv4;
    const auto *ip = reinterpret_cast<const Ipv4Header *>(frame + ethernet_header_bytes);
    if (!is_whole_ipv4(ip, bytes - ethernet_header_bytes) ||
        fold(sum_words(ip, ip->header_bytes())) != 0xffff)
        return Drop::bad_ip_header;
    return Drop::none;
}

inline void decrement_ttl(Burst &burst) {
    for (unsigned i = 0; i < burst.size; ++i) {
        Ipv4Header *ip = burst.ip[i];
        burst.verdict[i] = ip->ttl > 1 ? Drop::none : Drop::ttl_expired;
        --ip->ttl;
        ip->checksum = updated(ip->checksum, change<uint16_t>(net16(0x0100), 0));
    }
}

inline void swap_mac_addresses(uint8_t *frame) {
    std::swap_ranges(frame, frame + 6, frame + 6);
}

} // namespace nearslice
