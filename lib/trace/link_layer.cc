#include "trace/link_layer.hh"

#include "base/error.hh"
#include "net/headers.hh"
#include "trace/pcap_format.hh"

#include <algorithm>
#include <array>

namespace nearslice {
namespace {

struct LinkHeader {
    uint16_t link_type;
    unsigned bytes;
    int ethertype_at; ///< negative: the IP version tells
};

constexpr std::array<LinkHeader, 9> link_headers = {{
    {link_ethernet, ethernet_header_bytes, 12},
    {0, 4, -1},    // BSD loopback
    {108, 4, -1},  // OpenBSD loopback
    {101, 0, -1},  // raw IP
    {12, 0, -1},   // raw IP under its old number
    {228, 0, -1},  // raw IPv4
    {229, 0, -1},  // raw IPv6
    {113, 16, 14}, // Linux SLL
    {276, 20, 0},  // Linux SLL2
}};

} // namespace

std::optional<FrameSize> to_ethernet(const Record &record, uint8_t *frame, size_t room) {
    const auto *link = std::find_if(link_headers.begin(), link_headers.end(), [&](LinkHeader one) {
        return one.link_type == record.link_type;
    });
    if (link == link_headers.end() || record.captured_bytes < std::max(link->bytes, 1U))
        return std::nullopt;
    const uint8_t *payload = record.data + link->bytes;
    const uint32_t captured = record.captured_bytes - link->bytes;

    std::copy_n(link->link_type == link_ethernet ? record.data : made_up_addresses.data(), 12,
                frame);
    if (link->ethertype_at >= 0)
        std::copy_n(record.data + link->ethertype_at, 2, frame + 12);
    else
        store(frame + 12, net16(captured && *payload >> 4 == 6 ? ethertype_ipv6 : ethertype_ipv4));

    const auto kept =
        static_cast<uint32_t>(std::min<size_t>(captured, room - ethernet_header_bytes));
    std::copy_n(payload, kept, frame + ethernet_header_bytes);
    const uint64_t original = std::max(record.original_bytes, record.captured_bytes) - link->bytes;
    return FrameSize{ethernet_header_bytes + kept, ethernet_header_bytes + original};
}

std::string unknown_link_warning(const std::string &trace, uint64_t records) {
    return concat(
        "trace ", trace, " has ", records,
        " records with no whole Ethernet, raw IP, SLL or loopback header, which are skipped");
}

} // namespace nearslice
