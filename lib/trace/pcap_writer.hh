// Writes Ethernet frames as nanosecond pcap.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string>

namespace nearslice {

/// A regular file appears under its name only when finish() succeeds, so it is never partial.
class PcapWriter {
public:
    explicit PcapWriter(const std::string &path);
    ~PcapWriter();
    PcapWriter(const PcapWriter &) = delete;
    PcapWriter &operator=(const PcapWriter &) = delete;

    /// Never throws: finish() reports a failed write.
    void write(const uint8_t *frame, uint32_t bytes, uint64_t time_ns);

    void finish();

private:
    void put(const void *data, size_t bytes);

    std::string _path;
    std::string _draft; ///< the name while it is being written; `_path` for a pipe or a device
    FILE *_file;
    int _error = 0;
};

} // namespace nearslice
