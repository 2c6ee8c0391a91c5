// Finds the transport header of a captured frame, behind IPv4 options and IPv6 extension headers.
#pragma once

#include <cstdint>
#include <optional>

namespace nearslice {

/// Offsets are from the start of the frame.
struct Transport {
    uint8_t protocol = 0;
    unsigned offset = 0;
    unsigned bytes = 0; ///< of header and payload, by the IP length
    bool over_ipv4 = false;
    bool fragment = false;
    bool later_fragment = false; ///< it has no transport header

    /// The addresses of the checksum's pseudo-header. They are those of the two ends, which a
    /// source route or a Home Address option moves out of the IP header (RFC 9293, section 3.1;
    /// RFC 8200, section 8.1; RFC 6275, section 6.3). The destination is 0 where a routing header
    /// of an unknown type hides it.
    unsigned source_at = 0;
    unsigned destination_at = 0;
};

/// Returns nothing unless the frame holds a whole IPv4 or IPv6 packet whose lengths agree. A TCP
/// packet over 64 KiB, as Linux's BIG TCP makes, has an IP length of 0 and ends with the frame.
std::optional<Transport> find_transport(const uint8_t *frame, unsigned bytes);

/// Returns where the IP packet ends by its own length, which may be beyond the `bytes` that were
/// captured. That is 0 for a frame with no IP header, or if segmentation offload left no length.
unsigned ip_packet_end(const uint8_t *frame, unsigned bytes);

/// Returns whether what ether_payload() found at `ip_at` follows MPLS labels. Only the IP version
/// then says that it is IP, and a pseudowire's MAC address may start with the same bits.
inline bool follows_labels(const uint8_t *frame, unsigned ip_at) {
    return frame[ip_at - 2] & 1; // the bottom of the stack; no EtherType of IP has that bit
}

/// Returns the length of the IPv4 or TCP option that starts at `option`, or 0 if it is malformed.
unsigned option_bytes(const uint8_t *option, const uint8_t *end);

inline constexpr uint8_t end_of_options = 0;
inline constexpr uint8_t no_operation = 1;

} // namespace nearslice
