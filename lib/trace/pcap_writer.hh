// Writes Ethernet frames as nanosecond pcap.
#pragma once

#include "base/clock.hh"
#include "base/output_file.hh"
#include "trace/pcap_format.hh"

namespace nearslice {

class PcapWriter {
public:
    explicit PcapWriter(const std::string &path) : _file(path) {
        const PcapFileHeader header;
        _file.write(&header, sizeof header);
    }

    /// Never throws: finish() reports a failed write.
    void write(const uint8_t *frame, uint32_t bytes, uint64_t time_ns) {
        write_start(frame, bytes, bytes, time_ns);
    }

    /// The first `captured` of a frame's `bytes`.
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
