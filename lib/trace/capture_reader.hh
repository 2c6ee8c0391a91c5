// Reads pcap and pcapng files, plain or compressed, told apart by content.
//
// It is written by hand because libpcap refuses a pcapng file whose interfaces differ in link type
// or whose sections differ in byte order, and cannot tell a file cut short from a damaged one.
#pragma once

#include "base/input_file.hh"
#include "net/headers.hh"

#include <cstdint>
#include <vector>

namespace nearslice {

struct Record {
    const uint8_t *data; ///< valid until the next record is read
    uint32_t captured_bytes;
    uint32_t original_bytes;
    uint64_t time_ns;
    uint16_t link_type;
    bool had_fcs; ///< the capture declared a frame check sequence, which the lengths leave out
};

class CaptureReader {
public:
    /// Throws InputError if the file is missing or is no capture.
    explicit CaptureReader(const std::string &path, const InputLimits &limits = {});

    /// Reads the next record. Returns false at the end of the file, or of what is whole in it.
    /// Throws InputError on damage.
    bool next(Record &record);

    /// Returns whether the file ended inside a record.
    bool cut_short() const { return _cut_short || _file.cut_short(); }
    std::string cut_short_warning() const;

    const InputFile &file() const { return _file; }

private:
    struct Interface {
        uint16_t link_type;
        uint32_t snap_bytes;
        uint64_t ticks_per_second;
        uint64_t offset_seconds = 0; ///< two's complement
        unsigned fcs_bytes = 0;
    };

    bool next_pcap(Record &record);
    bool next_pcapng(Record &record);
    bool read_block(uint32_t type);
    template <typename Visit>
    void for_each_option(size_t at, Visit visit) const;
    void add_interface();
    void take_packet(uint32_t type, Record &record);

    /// Reads into the buffer from `offset` on. False, and cut short, if the file ends first.
    bool fill(size_t offset, size_t bytes);
    bool at_end(size_t bytes);
    /// Returns a field of the buffer in the host's byte order.
    template <typename Word>
    Word field(size_t offset) const {
        const auto value = load<Word>(&_buffer[offset]);
        return _swapped ? __builtin_bswap64(value) >> (64 - 8 * sizeof value) : value;
    }
    uint16_t u16(size_t offset) const { return field<uint16_t>(offset); }
    uint32_t u32(size_t offset) const { return field<uint32_t>(offset); }
    [[noreturn]] void damaged(const std::string &cause) const;

    InputFile _file;
    std::vector<uint8_t> _buffer;
    std::vector<Interface> _interfaces;
    size_t _block_bytes = 0; ///< of the pcapng block body in the buffer
    uint64_t _records = 0;
    uint64_t _last_time_ns = 0;
    bool _pcapng = false;
    bool _swapped = false;
    bool _cut_short = false;
};

} // namespace nearslice
