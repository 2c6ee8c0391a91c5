// The classic pcap file format, after draft-ietf-opsawg-pcap, and a writer of Ethernet frames in
// it.
#pragma once

#include "base/clock.hh"
#include "base/output_file.hh"
#include "trace/record.hh"

#include <algorithm>
#include <cstdint>

namespace nearslice {

inline constexpr uint32_t pcap_magic_us = 0xa1b2c3d4;
inline constexpr uint32_t pcap_magic_ns = 0xa1b23c4d;
inline constexpr uint32_t pcap_snap_bytes = 262144;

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

class PcapWriter : private OutputFile {
public:
    explicit PcapWriter(const std::string &path) : OutputFile(path) {
        const PcapFileHeader header;
        OutputFile::write(&header, sizeof header);
    }

    /// Writes at most `snap_bytes` of a frame. This never throws: finish() reports a failed write.
    void write(const uint8_t *frame, uint32_t bytes, uint64_t time_ns,
               uint32_t snap_bytes = UINT32_MAX) {
        const PcapRecordHeader header = {static_cast<uint32_t>(time_ns / ns_per_second),
                                         static_cast<uint32_t>(time_ns % ns_per_second),
                                         std::min(bytes, snap_bytes), bytes};
        OutputFile::write(&header, sizeof header);
        OutputFile::write(frame, header.captured_bytes);
    }

    using OutputFile::finish;
    using OutputFile::flush;
};

} // namespace nearslice
