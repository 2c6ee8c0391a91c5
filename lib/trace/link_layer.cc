#include "trace/link_layer.hh"

#include "base/error.hh"
#include "net/headers.hh"
#include "trace/pcap.hh"

#include <algorithm>
#include <tuple>

namespace nearslice {
namespace {

constexpr uint16_t link_ppp = 9;
constexpr uint16_t link_ppp_in_hdlc = 50;

struct LinkHeader {
    uint16_t link_type;
    unsigned bytes;
    int ethertype_at; ///< negative: the IP version tells
};

constexpr std::array<LinkHeader, 12> link_headers = {{
    {link_ethernet, ethernet_header_bytes, 12},
    {0, 4, -1},    // BSD loopback
    {108, 4, -1},  // OpenBSD loopback
    {101, 0, -1},  // raw IP
    {12, 0, -1},   // raw IP under its old number
    {228, 0, -1},  // raw IPv4
    {229, 0, -1},  // raw IPv6
    {113, 16, 14}, // Linux SLL
    {276, 20, 0},  // Linux SLL2
    {104, 4, 2},   // Cisco HDLC
    {link_ppp, 4, -1},
    {link_ppp_in_hdlc, 4, -1},
}};

const LinkHeader *find_link_header(uint16_t link_type) {
    const auto *found = std::find_if(link_headers.begin(), link_headers.end(),
                                     [&](LinkHeader one) { return one.link_type == link_type; });
    return found == link_headers.end() ? nullptr : found;
}

/// PPP may leave out its address and control bytes, and the first of its protocol's two (RFC 1661,
/// sections 6.5 and 6.6). Returns the length of the header, and the EtherType for its protocol.
std::pair<unsigned, uint16_t> read_ppp(const uint8_t *header) {
    constexpr uint16_t ethertype_ppp = 0x880b;
    if (header[0] == 0x0f || header[0] == 0x8f) // both link types may carry Cisco HDLC instead
        return {4, net16(load<uint16_t>(header + 2))};
    const unsigned at = header[0] == 0xff && header[1] == 0x03 ? 2 : 0;
    const bool compressed = header[at] & 1;
    const uint16_t protocol = compressed ? header[at] : net16(load<uint16_t>(header + at));
    return {at + (compressed ? 1 : 2), protocol == 0x21   ? ethertype_ipv4
                                       : protocol == 0x57 ? ethertype_ipv6
                                                          : ethertype_ppp};
}

} // namespace

std::optional<FrameSize> to_ethernet(const Record &record, uint8_t *frame, size_t room) {
    const LinkHeader *link = find_link_header(record.link_type);
    if (!link || record.captured_bytes < std::max(link->bytes, 1U))
        return std::nullopt;
    unsigned header_bytes = link->bytes;
    uint16_t type = ethertype_ipv4;
    if (link->link_type == link_ppp || link->link_type == link_ppp_in_hdlc)
        std::tie(header_bytes, type) = read_ppp(record.data);
    else if (link->ethertype_at >= 0)
        type = net16(load<uint16_t>(record.data + link->ethertype_at));
    else if (record.captured_bytes > header_bytes && record.data[header_bytes] >> 4 == 6)
        type = ethertype_ipv6;

    std::copy_n(link->link_type == link_ethernet ? record.data : placeholder_macs.data(), 12,
                frame);
    store(frame + 12, net16(type));
    const auto kept = static_cast<uint32_t>(
        std::min<size_t>(record.captured_bytes - header_bytes, room - ethernet_header_bytes));
    std::copy_n(record.data + header_bytes, kept, frame + ethernet_header_bytes);
    const uint64_t original = std::max(record.original_bytes, record.captured_bytes) - header_bytes;
    return FrameSize{ethernet_header_bytes + kept, ethernet_header_bytes + original};
}

void UnreadableRecords::add(const Record &record) {
    ++_records;
    if (!_unknown_link_type && !find_link_header(record.link_type))
        _unknown_link_type = record.link_type;
}

std::string UnreadableRecords::describe(const std::string &trace) const {
    if (!_unknown_link_type)
        return concat("trace ", trace, " has ", _records,
                      " records that end inside their link header, which are skipped");
    return concat("trace ", trace, " has ", _records, " records that are skipped, as link type ",
                  *_unknown_link_type,
                  " cannot be read; if N bytes come before each IP header, convert it with "
                  "`editcap -C N -L -T rawip IN OUT`");
}

} // namespace nearslice
