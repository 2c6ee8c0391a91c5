// Makes a captured frame valid for a wire again. A host that offloads work to its NIC captures its
// own packets before they have checksums or have been segmented, and a short snapshot length cuts
// headers off.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace nearslice {

/// Recomputes the IPv4 header checksum and the TCP, UDP, ICMP or ICMPv6 checksum, where the frame
/// holds all that they cover. A zero UDP checksum over IPv4 stays. Returns whether any was wrong.
bool repair_checksums(uint8_t *frame, unsigned bytes);

/// Sets an IP length of zero, which segmentation offload leaves in the sender's own capture of a
/// TCP packet.
void fill_in_ip_length(uint8_t *frame, unsigned bytes);

/// Some tools cut a packet to its headers, and record what is left as its original length. Given a
/// record that claims to be whole, this returns the length that a sound IP header says it had, or 0
/// if none was lost. A record over 256 bytes is no header-only one, and so is left as it is.
unsigned lost_frame_length(const uint8_t *frame, unsigned bytes);

/// Completes a frame of which only `captured` bytes are real and the rest are zeros. It makes up
/// the fields of its TCP, UDP or ICMP header that were cut off and that may not be zero, and ends
/// an option list where it was cut. Returns how many bytes are now real or made up, or nothing if
/// the frame was cut before its addresses or its protocol.
std::optional<unsigned> complete_headers(uint8_t *frame, unsigned captured, unsigned bytes);

using FrameBytes = std::vector<uint8_t>;

} // namespace nearslice
