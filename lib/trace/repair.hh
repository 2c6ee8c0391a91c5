// Makes a captured frame valid again. A host that offloads checksums captures its own packets
// before they have any.
#pragma once

#include <cstdint>

namespace nearslice {

/// Recomputes the IPv4 header checksum and the TCP, UDP, ICMP or ICMPv6 checksum, where the frame
/// holds all that they cover. A zero UDP checksum over IPv4 stays. Returns whether any was wrong.
bool repair_checksums(uint8_t *frame, unsigned bytes);

} // namespace nearslice
