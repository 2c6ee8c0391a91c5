// The classic pcap file format, after draft-ietf-opsawg-pcap, and a writer of Ethernet frames in
// it.
#pragma once

#include "base/clock.hh"
#include "base/output_file.hh"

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

class PcapWriter {
public:
    explicit PcapWriter(const std::string &path) : _file(path) {
        const PcapFileHeader header;
        _file.write(&header, sizeof header);
    }

    /// This never throws: finish() reports a failed write.
    void write(const uint8_t *frame, uint32_t bytes, uint64_t time_ns) {
        write_start(frame, bytes, bytes, time_ns);
    }

    /// Writes the first `captured` of a frame's `bytes`.
    void write_start(const uint8_t *frame, uint32_t captured, uint32_t bytes, uint64_t time_ns) {
        const PcapRecordHeader header = {static_cast<uint32_t>(time_ns / ns_per_second),
                                         static_cast<uint32_t>(time_ns % ns_per_second), captured,
                                         bytes};
        _file.write(&header, sizeof header);
        _file.write(frame, captured);
    }

    /// Throws if any write has failed.
    void flush() { _file.flush(); }

    /// Gives the file its name.
    void finish() { _file.finish(); }

private:
    OutputFile _file;
};

} // namespace nearslice
