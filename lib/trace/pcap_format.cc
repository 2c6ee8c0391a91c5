// Reads pcap, and the "modified" pcap that patched versions of tcpdump and some routers write.
#include "trace/capture_format.hh"
#include "trace/pcap.hh"

namespace nearslice {
namespace {

constexpr uint32_t pcap_magic_modified = 0xa1b2cd34;

bool is_pcap_magic(uint32_t word) {
    return word == pcap_magic_us || word == pcap_magic_ns || word == pcap_magic_modified;
}

class Pcap : public CaptureFormat {
public:
    bool read_header(CaptureInput &input) override {
        constexpr size_t interface_and_protocol_bytes = 8;
        if (!input.has(sizeof(PcapFileHeader)))
            return false;
        input.set_swapped(!is_pcap_magic(load<uint32_t>(input.at(0))));
        if (input.u32(0) == pcap_magic_ns)
            _tick_ns = 1;
        if (input.u32(0) == pcap_magic_modified)
            _record_header_bytes += interface_and_protocol_bytes;

        // The link type's word has a flag for an FCS, and its length in 16-bit words at the top.
        const uint32_t link_word = input.u32(offsetof(PcapFileHeader, link_type));
        _link_type = static_cast<uint16_t>(link_word);
        _fcs_bytes = link_word & 1U << 26 ? 2 * (link_word >> 28) : 0;
        input.advance(sizeof(PcapFileHeader));
        return true;
    }

    Found read(CaptureInput &input, Record &record) override {
        if (!input.has(_record_header_bytes))
            return Found::end;
        const uint32_t captured = input.u32(offsetof(PcapRecordHeader, captured_bytes));
        if (captured > pcap_snap_bytes)
            throw Damage("a record claims ", captured, " bytes, and the most is ", pcap_snap_bytes);
        if (!input.has(_record_header_bytes + captured))
            return Found::end;
        record = {input.at(_record_header_bytes),
                  captured,
                  input.u32(offsetof(PcapRecordHeader, original_bytes)),
                  input.u32(offsetof(PcapRecordHeader, seconds)) * ns_per_second +
                      input.u32(offsetof(PcapRecordHeader, fraction)) * _tick_ns,
                  _link_type,
                  _fcs_bytes};
        input.advance(_record_header_bytes + captured);
        return Found::packet;
    }

private:
    size_t _record_header_bytes = sizeof(PcapRecordHeader);
    uint64_t _tick_ns = 1000;
    uint16_t _link_type = 0;
    uint8_t _fcs_bytes = 0;
};

/// Read as a record, such a header would have an original length of 0.
bool has_version_and_zeros(CaptureInput &input, bool swapped) {
    constexpr size_t zeros_at = offsetof(PcapRecordHeader, original_bytes);
    const uint16_t major = PcapFileHeader().major_version;
    return input.has(sizeof(PcapRecordHeader)) && load<uint32_t>(input.at(zeros_at)) == 0 &&
           load<uint16_t>(input.at(offsetof(PcapFileHeader, major_version))) ==
               (swapped ? net16(major) : major);
}

} // namespace

std::unique_ptr<CaptureFormat> recognise_pcap(CaptureInput &input, Place place) {
    const uint32_t magic = input.has(4) ? load<uint32_t>(input.at(0)) : 0;
    const bool swapped = is_pcap_magic(net32(magic));
    if (!swapped && !is_pcap_magic(magic))
        return nullptr;
    if (place == Place::between_records && !has_version_and_zeros(input, swapped))
        return nullptr;
    return std::make_unique<Pcap>();
}

} // namespace nearslice
