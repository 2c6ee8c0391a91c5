// One packet, as a capture file recorded it.
#pragma once

#include <cstdint>

namespace nearslice {

// Link types, by their numbers in the registry at tcpdump.org.
inline constexpr uint16_t link_ethernet = 1;
inline constexpr uint16_t link_ppp_in_hdlc = 50;
inline constexpr uint16_t link_raw_ip = 101;
inline constexpr uint16_t link_erf = 197;

struct Record {
    const uint8_t *data; ///< valid until the next record is read
    uint32_t captured_bytes;
    uint32_t original_bytes;
    uint64_t time_ns;
    uint16_t link_type;
    uint8_t fcs_bytes; ///< of the frame check sequence that the file declares the packet to end in
    uint8_t erf_type = 0; ///< of an ERF record
};

} // namespace nearslice
