// The classic pcap file format, after draft-ietf-opsawg-pcap.
#pragma once

#include <cstdint>

namespace nearslice {

inline constexpr uint32_t pcap_magic_us = 0xa1b2c3d4;
inline constexpr uint32_t pcap_magic_ns = 0xa1b23c4d;
inline constexpr uint32_t pcap_snap_bytes = 262144;

inline constexpr uint16_t link_ethernet = 1;

struct PcapFileHeader {
    uint32_t magic = pcap_magic_ns;
    uint16_t major_version = 2;
    uint16_t minor_version = 4;
    uint64_t reserved = 0;
    uint32_t snap_bytes = pcap_snap_bytes;
    uint32_t link_type = link_ethernet;
};
static_assert(sizeof(PcapFileHeader) == 24);

struct PcapRecordHeader {
    uint32_t seconds;
    uint32_t fraction;
    uint32_t captured_bytes;
    uint32_t original_bytes;
};

} // namespace nearslice
