// Reads Endace's Extensible Record Format, in which DAG cards capture.
#include "base/clock.hh"
#include "trace/capture_format.hh"

#include <algorithm>

namespace nearslice {
namespace {

constexpr unsigned metadata_type = 27;
constexpr unsigned padding_type = 48;
constexpr uint8_t extension_follows = 0x80;

struct ErfHeader {
    uint64_t time; ///< little-endian seconds, with 32 bits after the binary point
    uint8_t type_and_extension;
    uint8_t flags;
    uint16_t record_length; ///< in network order, as the rest are
    uint16_t losses;
    uint16_t wire_length;

    unsigned type() const { return type_and_extension & ~extension_follows; }
    unsigned record_bytes() const { return net16(record_length); }
    bool is_valid() const {
        return type() > 0 && type() <= padding_type && record_bytes() >= sizeof(ErfHeader);
    }
};
static_assert(sizeof(ErfHeader) == 16);

struct ErfPayload {
    uint16_t link_type;
    uint8_t skipped_bytes; ///< between the ERF headers and the packet
    uint8_t fcs_bytes;
};

/// The cards that colour or hash their records give them types of their own.
ErfPayload payload_of(unsigned type) {
    const auto is_among = [&](std::initializer_list<unsigned> types) {
        return std::find(types.begin(), types.end(), type) != types.end();
    };
    if (is_among({2, 11, 16, 20}))
        return {link_ethernet, 2, 4};
    if (is_among({1, 10, 15, 19})) // packets over SONET
        return {link_ppp_in_hdlc, 0, 4};
    if (is_among({22, 23}))
        return {link_raw_ip, 0, 0};
    if (is_among({5, 6, 7, 8, 9, 12, 17, 18})) // these say which channel of the link they are from
        return {link_erf, 4, 0};
    return {link_erf, 0, 0};
}

class Erf : public CaptureFormat {
public:
    bool read_header(CaptureInput &) override { return true; }

    Found read(CaptureInput &input, Record &record) override {
        if (!input.has(sizeof(ErfHeader)))
            return Found::end;
        const auto header = load<ErfHeader>(input.at(0));
        const unsigned bytes = header.record_bytes();
        if (!header.is_valid())
            throw Damage("an ERF record claims type ", header.type(), " and ", bytes, " bytes");
        if (!input.has(bytes))
            return Found::end;
        record = {input.at(0), bytes, bytes, 0, link_erf, 0};
        input.advance(bytes);
        return Found::packet;
    }
};

} // namespace

std::unique_ptr<CaptureFormat> recognise_erf(CaptureInput &input) {
    constexpr unsigned records_checked = 8;
    constexpr uint64_t year = uint64_t{365} * 86'400 << 32;
    std::optional<uint64_t> first_time;
    unsigned timed = 0;
    size_t at = 0;
    for (unsigned count = 0; count < records_checked && input.has(at + sizeof(ErfHeader));
         ++count) {
        const auto header = load<ErfHeader>(input.at(at));
        if (!header.is_valid())
            return nullptr;
        at += header.record_bytes();
        if (header.type() == padding_type)
            continue;
        first_time = first_time.value_or(header.time);
        if (std::max(header.time, *first_time) - std::min(header.time, *first_time) > year)
            return nullptr;
        ++timed;
    }
    // One header is little evidence, unless its record ends exactly where the file does.
    const bool convincing = timed > 1 || (timed == 1 && input.has(at) && !input.has(at + 1));
    return convincing ? std::make_unique<Erf>() : nullptr;
}

bool unwrap_erf(Record &record) {
    constexpr unsigned extension_bytes = 8;
    if (record.captured_bytes < sizeof(ErfHeader))
        return true;
    const auto header = load<ErfHeader>(record.data);
    if (header.type() == padding_type || header.type() == metadata_type)
        return false;
    const uint64_t fraction_ns = ((header.time & UINT32_MAX) * ns_per_second + (1U << 31)) >> 32;
    record.time_ns = (header.time >> 32) * ns_per_second + fraction_ns;
    record.original_bytes = net16(header.wire_length);
    record.erf_type = header.type();

    const ErfPayload payload = payload_of(header.type());
    size_t at = sizeof header;
    for (uint8_t last = header.type_and_extension; last & extension_follows; at += extension_bytes)
        last = at < record.captured_bytes ? record.data[at] : 0;
    at = std::min<size_t>(at + payload.skipped_bytes, record.captured_bytes);
    record.data += at;
    // A record is padded to a multiple of 8 bytes, or to the card's fixed length.
    record.captured_bytes = std::min<size_t>(record.captured_bytes - at, record.original_bytes);
    record.link_type = payload.link_type;
    record.fcs_bytes = payload.fcs_bytes;
    return true;
}

} // namespace nearslice
