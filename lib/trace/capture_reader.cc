#include "trace/capture_reader.hh"

#include "base/clock.hh"
#include "base/cpu.hh"
#include "base/error.hh"
#include "trace/pcap.hh"

#include <algorithm>

namespace nearslice {
namespace {

// pcapng, after draft-ietf-opsawg-pcapng.
constexpr uint32_t section_block = 0x0a0d0d0a;
constexpr uint32_t interface_block = 1;
constexpr uint32_t obsolete_packet_block = 2;
constexpr uint32_t simple_packet_block = 3;
constexpr uint32_t enhanced_packet_block = 6;
constexpr uint32_t byte_order_magic = 0x1a2b3c4d;
constexpr uint16_t packet_flags_option = 2;
constexpr uint16_t resolution_option = 9;
constexpr uint16_t fcs_option = 13;
constexpr uint16_t offset_option = 14;
constexpr uint32_t max_block_bytes = 16 << 20;

constexpr uint64_t microseconds = 1'000'000;
constexpr size_t max_interfaces = 65536;

/// pcap's link-type word has a flag for an FCS, and its length in 16-bit words in the top bits.
unsigned declared_fcs_bytes(uint32_t link_word) {
    return link_word & 1U << 26 ? 2 * (link_word >> 28) : 0;
}

/// A short snapshot length may have cut the FCS off already.
void remove_fcs(Record &record, unsigned fcs_bytes) {
    record.had_fcs = fcs_bytes > 0;
    if (!record.had_fcs)
        return;
    const uint32_t bytes = std::max(record.original_bytes, record.captured_bytes);
    record.original_bytes = bytes - std::min(bytes, fcs_bytes);
    record.captured_bytes = std::min(record.captured_bytes, record.original_bytes);
}

} // namespace

CaptureReader::CaptureReader(const std::string &path, const InputLimits &limits)
    : _file(path, "trace", limits), _buffer(64) {
    const uint32_t magic = fill(0, 4) ? load<uint32_t>(_buffer.data()) : 0;
    if (_file.cut_short())
        damaged("it is cut short before its header");
    _pcapng = magic == section_block;
    _swapped = net32(magic) == pcap_magic_us || net32(magic) == pcap_magic_ns;
    if (!_pcapng && u32(0) != pcap_magic_us && u32(0) != pcap_magic_ns)
        throw InputError(_file.name(), " is not a capture: give a pcap or pcapng file, plain or "
                                       "compressed with gzip, zstd, xz, bzip2 or lz4");
    if (!(_pcapng ? read_block(section_block) : fill(4, sizeof(PcapFileHeader) - 4)))
        damaged("it ends inside its header");
    if (_pcapng)
        return;
    const uint32_t link_word = u32(offsetof(PcapFileHeader, link_type));
    _interfaces.push_back({static_cast<uint16_t>(link_word), 0,
                           u32(0) == pcap_magic_ns ? ns_per_second : microseconds, 0,
                           declared_fcs_bytes(link_word)});
}

bool CaptureReader::next(Record &record) {
    if (!(_pcapng ? next_pcapng(record) : next_pcap(record)))
        return false;
    ++_records;
    _last_time_ns = record.time_ns;
    return true;
}

std::string CaptureReader::cut_short_warning() const {
    return concat("trace ", _file.name(), " is cut short, and only its ", _records,
                  " whole packets are used");
}

bool CaptureReader::next_pcap(Record &record) {
    if (at_end(sizeof(PcapRecordHeader)))
        return false;
    const Interface &interface = _interfaces.front();
    record.link_type = interface.link_type;
    record.time_ns =
        u32(offsetof(PcapRecordHeader, seconds)) * ns_per_second +
        u32(offsetof(PcapRecordHeader, fraction)) * (ns_per_second / interface.ticks_per_second);
    record.captured_bytes = u32(offsetof(PcapRecordHeader, captured_bytes));
    record.original_bytes = u32(offsetof(PcapRecordHeader, original_bytes));
    if (record.captured_bytes > pcap_snap_bytes)
        damaged(concat("a record claims ", record.captured_bytes, " bytes, and the most is ",
                       pcap_snap_bytes));
    const bool whole = fill(0, record.captured_bytes);
    record.data = _buffer.data();
    remove_fcs(record, interface.fcs_bytes);
    return whole;
}

bool CaptureReader::next_pcapng(Record &record) {
    while (!at_end(4)) {
        const uint32_t type = u32(0);
        if (!read_block(type))
            return false;
        if (type == interface_block)
            add_interface();
        if (type == enhanced_packet_block || type == simple_packet_block ||
            type == obsolete_packet_block) {
            take_packet(type, record);
            return true;
        }
    }
    return false;
}

bool CaptureReader::read_block(uint32_t type) {
    // Every block has four bytes after its length. A section's tell the byte order of that length.
    if (!fill(0, 8))
        return false;
    if (type == section_block) {
        _swapped = load<uint32_t>(&_buffer[4]) != byte_order_magic;
        if (u32(4) != byte_order_magic)
            damaged("a section has no byte-order mark");
        _interfaces.clear();
    }
    const uint32_t length = u32(0);
    if (length < 12 || length % 4 != 0 || length > max_block_bytes)
        damaged(concat("a block claims ", length, " bytes"));
    _block_bytes = length - 12;
    std::copy_n(&_buffer[4], 4, _buffer.begin());
    if (!fill(4, _block_bytes))
        return false;
    if (u32(_block_bytes) != length)
        damaged("a block's two lengths disagree");
    return true;
}

/// Calls `visit(code, offset, bytes)` with each whole option of the block, from `at` on.
template <typename Visit>
void CaptureReader::for_each_option(size_t at, Visit visit) const {
    for (; at + 4 <= _block_bytes && u16(at) != 0 && at + 4 + u16(at + 2) <= _block_bytes;
         at += 4 + round_up(u16(at + 2), 4))
        visit(u16(at), at + 4, u16(at + 2));
}

void CaptureReader::add_interface() {
    constexpr size_t options_at = 8;
    if (_block_bytes < options_at)
        damaged("an interface block is too short");
    if (_interfaces.size() == max_interfaces)
        damaged(concat("a section has more interfaces than the limit of ", max_interfaces));
    Interface interface = {u16(0), u32(4), microseconds};
    for_each_option(options_at, [&](uint16_t code, size_t at, size_t bytes) {
        if (code == offset_option && bytes == 8) {
            interface.offset_seconds = field<uint64_t>(at);
        } else if (code == fcs_option && bytes > 0) {
            // The specification counts bits, and its example and some writers count bytes.
            interface.fcs_bytes = _buffer[at] < 8 ? _buffer[at] : _buffer[at] / 8;
        } else if (code == resolution_option && bytes > 0) {
            const bool binary = _buffer[at] & 0x80;
            const unsigned exponent = _buffer[at] & 0x7f;
            if (exponent > (binary ? 63 : 19))
                damaged("an interface has an impossible time resolution");
            interface.ticks_per_second = 1;
            for (unsigned i = 0; i < exponent; ++i)
                interface.ticks_per_second *= binary ? 2 : 10;
        }
    });
    _interfaces.push_back(interface);
}

void CaptureReader::take_packet(uint32_t type, Record &record) {
    const bool simple = type == simple_packet_block;
    const size_t data_at = simple ? 4 : 20;
    if (_block_bytes < data_at)
        damaged("a packet block is too short");
    const uint32_t number = simple ? 0 : type == obsolete_packet_block ? u16(0) : u32(0);
    if (number >= _interfaces.size())
        damaged(concat("a packet names interface ", number, ", which is not described"));
    const Interface &interface = _interfaces[number];

    record.data = &_buffer[data_at];
    record.link_type = interface.link_type;
    record.original_bytes = u32(data_at - 4);
    if (simple) {
        record.time_ns = _last_time_ns;
        record.captured_bytes = std::min(record.original_bytes,
                                         interface.snap_bytes ? interface.snap_bytes : UINT32_MAX);
    } else {
        const __uint128_t ticks = uint64_t{u32(4)} << 32 | u32(8);
        record.time_ns = static_cast<uint64_t>(ticks * ns_per_second / interface.ticks_per_second) +
                         interface.offset_seconds * ns_per_second;
        record.captured_bytes = u32(12);
    }
    if (record.captured_bytes > _block_bytes - data_at)
        damaged("a packet is longer than its block");
    unsigned fcs_bytes = interface.fcs_bytes;
    if (!simple)
        for_each_option(data_at + round_up(record.captured_bytes, 4),
                        [&](uint16_t code, size_t at, size_t bytes) {
                            if (code == packet_flags_option && bytes == 4 && u32(at) >> 5 & 15)
                                fcs_bytes = u32(at) >> 5 & 15;
                        });
    remove_fcs(record, fcs_bytes);
}

bool CaptureReader::fill(size_t offset, size_t bytes) {
    if (_buffer.size() < offset + bytes)
        _buffer.resize(offset + bytes);
    _cut_short = _file.read(_buffer.data() + offset, bytes) < bytes;
    return !_cut_short;
}

bool CaptureReader::at_end(size_t bytes) {
    const size_t got = _file.read(_buffer.data(), bytes);
    _cut_short |= got > 0 && got < bytes;
    return got < bytes;
}

void CaptureReader::damaged(const std::string &cause) const {
    throw InputError("trace ", _file.name(), " is damaged after ", _records, " packets: ", cause,
                     "; copy it again, or repair it with pcapfix");
}

} // namespace nearslice
