// Reads one section of a pcapng file, after draft-ietf-opsawg-pcapng.
#include "base/clock.hh"
#include "base/cpu.hh"
#include "trace/capture_format.hh"

#include <algorithm>

namespace nearslice {
namespace {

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

// A block has its type and its length, then its body, then its length again.
constexpr size_t body_at = 8;
constexpr uint32_t min_block_bytes = 12;
constexpr uint32_t max_block_bytes = 16 << 20;
constexpr size_t max_interfaces = 65536;

bool has_byte_order_mark(CaptureInput &input) {
    const uint32_t mark = input.has(min_block_bytes) ? load<uint32_t>(input.at(body_at)) : 0;
    return mark == byte_order_magic || net32(mark) == byte_order_magic;
}

/// Widens the window to the whole block. Returns where its body ends, or 0 if the file ends first.
size_t take_block(CaptureInput &input) {
    if (!input.has(min_block_bytes))
        return 0;
    if (input.u32(0) == section_block && !has_byte_order_mark(input))
        throw Damage("a section has no byte-order mark");
    const uint32_t length = input.u32(4);
    if (length < min_block_bytes || length % 4 != 0 || length > max_block_bytes)
        throw Damage("a block claims ", length, " bytes");
    if (!input.has(length))
        return 0;
    if (input.u32(length - 4) != length)
        throw Damage("a block's two lengths disagree");
    return length - 4;
}

/// Calls `visit(code, offset, bytes)` with each whole option from `at` to `end`.
template <typename Visit>
void for_each_option(const CaptureInput &input, size_t at, size_t end, Visit visit) {
    for (; at + 4 <= end && input.u16(at) != 0 && at + 4 + input.u16(at + 2) <= end;
         at += 4 + round_up(input.u16(at + 2), 4))
        visit(input.u16(at), at + 4, input.u16(at + 2));
}

uint64_t ticks_per_second(uint8_t resolution) {
    const bool binary = resolution & 0x80;
    const unsigned exponent = resolution & 0x7f;
    if (exponent > (binary ? 63 : 19))
        throw Damage("an interface has an impossible time resolution");
    uint64_t ticks = 1;
    for (unsigned i = 0; i < exponent; ++i)
        ticks *= binary ? 2 : 10;
    return ticks;
}

class PcapngSection : public CaptureFormat {
public:
    bool read_header(CaptureInput &input) override {
        if (!input.has(min_block_bytes))
            return false;
        input.set_swapped(load<uint32_t>(input.at(body_at)) != byte_order_magic);
        Record unused{};
        return read(input, unused) != Found::end;
    }

    Found read(CaptureInput &input, Record &record) override {
        const size_t end = take_block(input);
        if (end == 0)
            return Found::end;
        const uint32_t type = input.u32(0);
        const bool is_packet = type == enhanced_packet_block || type == simple_packet_block ||
                               type == obsolete_packet_block;
        if (is_packet)
            take_packet(input, end, record);
        else if (type == interface_block)
            add_interface(input, end);
        input.advance(end + 4);
        return is_packet ? Found::packet : Found::no_packet;
    }

private:
    struct Interface {
        uint16_t link_type;
        uint32_t snap_bytes;
        uint64_t ticks_per_second = 1'000'000;
        uint64_t offset_seconds = 0; ///< two's complement
        uint8_t fcs_bytes = 0;
    };

    void add_interface(const CaptureInput &input, size_t end);
    void take_packet(const CaptureInput &input, size_t end, Record &record) const;

    std::vector<Interface> _interfaces;
};

void PcapngSection::add_interface(const CaptureInput &input, size_t end) {
    constexpr size_t options_at = body_at + 8;
    if (end < options_at)
        throw Damage("an interface block is too short");
    if (_interfaces.size() == max_interfaces)
        throw Damage("a section has more interfaces than the limit of ", max_interfaces);
    Interface interface = {input.u16(body_at), input.u32(body_at + 4)};
    for_each_option(input, options_at, end, [&](uint16_t code, size_t at, size_t bytes) {
        if (code == offset_option && bytes == 8) {
            interface.offset_seconds = input.field<uint64_t>(at);
        } else if (code == fcs_option && bytes > 0) {
            // The specification counts bits, and its example and some writers count bytes.
            const uint8_t length = *input.at(at);
            interface.fcs_bytes = length < 8 ? length : length / 8;
        } else if (code == resolution_option && bytes > 0) {
            interface.ticks_per_second = ticks_per_second(*input.at(at));
        }
    });
    _interfaces.push_back(interface);
}

void PcapngSection::take_packet(const CaptureInput &input, size_t end, Record &record) const {
    const bool simple = input.u32(0) == simple_packet_block;
    const size_t data_at = body_at + (simple ? 4 : 20);
    if (end < data_at)
        throw Damage("a packet block is too short");
    const uint32_t number = simple                                  ? 0
                            : input.u32(0) == obsolete_packet_block ? input.u16(body_at)
                                                                    : input.u32(body_at);
    if (number >= _interfaces.size())
        throw Damage("a packet names interface ", number, ", which is not described");
    const Interface &interface = _interfaces[number];

    record.data = input.at(data_at);
    record.link_type = interface.link_type;
    record.fcs_bytes = interface.fcs_bytes;
    record.original_bytes = input.u32(data_at - 4);
    record.captured_bytes =
        simple ? std::min(record.original_bytes, interface.snap_bytes ?: UINT32_MAX)
               : input.u32(data_at - 8);
    if (record.captured_bytes > end - data_at)
        throw Damage("a packet is longer than its block");
    if (simple)
        return;

    const __uint128_t ticks = uint64_t{input.u32(body_at + 4)} << 32 | input.u32(body_at + 8);
    record.time_ns = static_cast<uint64_t>(ticks * ns_per_second / interface.ticks_per_second) +
                     interface.offset_seconds * ns_per_second;
    for_each_option(input, data_at + round_up(record.captured_bytes, 4), end,
                    [&](uint16_t code, size_t at, size_t bytes) {
                        if (code == packet_flags_option && bytes == 4 && input.u32(at) >> 5 & 15)
                            record.fcs_bytes = input.u32(at) >> 5 & 15;
                    });
}

} // namespace

std::unique_ptr<CaptureFormat> recognise_pcapng(CaptureInput &input, Place place) {
    if (!input.has(4) || load<uint32_t>(input.at(0)) != section_block)
        return nullptr;
    if (place == Place::between_records && !has_byte_order_mark(input))
        return nullptr;
    return std::make_unique<PcapngSection>();
}

} // namespace nearslice
