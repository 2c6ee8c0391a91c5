// Cuts a frame that is too long into the ones that a sender's NIC or IP layer would have made.
#pragma once

#include <cstdint>
#include <vector>

namespace nearslice {

using FrameBytes = std::vector<uint8_t>;

/// TCP over IPv4 or IPv6 becomes segments, and other IPv4 becomes fragments, with IP packets of at
/// most `mtu` bytes. Gives nothing for any other frame. Fragments keep the transport checksum, so
/// repair that first; the pieces' own checksums are left to be repaired.
std::vector<FrameBytes> segment(const FrameBytes &frame, unsigned mtu);

/// Drops all that lies beyond an IP packet of `mtu` bytes, and sets the IP and UDP lengths to
/// match. The checksums are left to be repaired.
FrameBytes shorten(const FrameBytes &frame, unsigned mtu);

} // namespace nearslice
