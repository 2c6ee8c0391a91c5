// Divides or shortens a frame that is too long for a wire, as offloading and jumbo frames leave
// them. The lengths in the results are right, and their checksums are left to be repaired.
#pragma once

#include "trace/repair.hh"

namespace nearslice {

/// TCP becomes segments, and any other IP packet becomes fragments, with IP packets of at most
/// `mtu` bytes. Gives nothing for any other frame, or if the headers that each piece repeats would
/// take over half of it. Fragments keep the transport checksum, so repair that first. An IPv6
/// packet that is not yet a fragment is given `identification`.
std::vector<FrameBytes> segment(FrameBytes frame, unsigned mtu, uint32_t identification);

/// Drops all that lies beyond an IP packet of `mtu` bytes.
FrameBytes shorten(FrameBytes frame, unsigned mtu);

} // namespace nearslice
