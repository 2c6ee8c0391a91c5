#include "trace/link_layer.hh"

#include "base/cpu.hh"
#include "base/error.hh"
#include "net/checksum.hh"
#include "net/ipv6.hh"
#include "trace/transport.hh"

#include <algorithm>

namespace nearslice {
namespace {

/// What a link header says of the packet that follows it.
struct LinkPayload {
    unsigned offset;
    uint16_t ethertype;
    uint32_t max_bytes = UINT32_MAX;
};

using ReadLink = std::optional<LinkPayload> (*)(const uint8_t *header, unsigned captured);

uint16_t big_endian_at(const uint8_t *field) {
    return net16(load<uint16_t>(field));
}

template <unsigned bytes, unsigned ethertype_at>
std::optional<LinkPayload> read_ethertype(const uint8_t *header, unsigned captured) {
    if (captured < bytes)
        return std::nullopt;
    return LinkPayload{bytes, big_endian_at(header + ethertype_at)};
}

template <unsigned bytes>
std::optional<LinkPayload> read_ip_version(const uint8_t *header, unsigned captured) {
    if (captured < std::max(bytes, 1U))
        return std::nullopt;
    const bool is_ipv6 = captured > bytes && header[bytes] >> 4 == 6;
    return LinkPayload{bytes, is_ipv6 ? ethertype_ipv6 : ethertype_ipv4};
}

constexpr ReadLink read_cisco_hdlc = read_ethertype<4, 2>;

/// PPP may leave out its address and control bytes, and the first of its protocol's two (RFC 1661,
/// sections 6.5 and 6.6). Its link types may carry Cisco HDLC instead.
std::optional<LinkPayload> read_ppp(const uint8_t *header, unsigned captured) {
    constexpr uint16_t ethertype_mpls = 0x8847;
    constexpr uint16_t ethertype_ppp = 0x880b;
    if (captured < 4 || header[0] == 0x0f || header[0] == 0x8f)
        return read_cisco_hdlc(header, captured);
    const unsigned at = header[0] == 0xff && header[1] == 0x03 ? 2 : 0;
    const bool compressed = header[at] & 1;
    const uint16_t protocol = compressed ? header[at] : big_endian_at(header + at);
    return LinkPayload{at + (compressed ? 1 : 2), protocol == 0x21    ? ethertype_ipv4
                                                  : protocol == 0x57  ? ethertype_ipv6
                                                  : protocol == 0x281 ? ethertype_mpls
                                                                      : ethertype_ppp};
}

/// Netfilter's log has an address family, and then netlink attributes, one of which is the packet.
std::optional<LinkPayload> read_nflog(const uint8_t *header, unsigned captured) {
    enum Family { inet = 2, inet6 = 10 };
    enum Attribute { packet_header = 1, payload = 9 };
    constexpr unsigned attribute_header_bytes = 4;
    unsigned at = 4;
    if (captured < at + attribute_header_bytes)
        return std::nullopt;

    // Attributes are in the byte order of the host that logged them. The first has a small type.
    const bool big_endian = header[at + 2] == 0;
    const auto word = [&](unsigned offset) -> unsigned {
        return big_endian ? big_endian_at(header + offset) : load<uint16_t>(header + offset);
    };
    uint16_t ethertype = header[0] == inet    ? ethertype_ipv4
                         : header[0] == inet6 ? ethertype_ipv6
                                              : 0;
    for (; at + attribute_header_bytes <= captured && word(at) >= attribute_header_bytes;
         at += round_up(word(at), 4)) {
        const unsigned value_at = at + attribute_header_bytes;
        if (word(at + 2) == packet_header && ethertype == 0 && value_at + 2 <= captured)
            ethertype = big_endian_at(header + value_at);
        if (word(at + 2) == payload)
            return LinkPayload{value_at, ethertype, word(at) - attribute_header_bytes};
    }
    return std::nullopt;
}

ReadLink reader_of(uint16_t link_type) {
    switch (link_type) {
    case link_ethernet:
        return read_ethertype<ethernet_header_bytes, 12>;
    case 0:   // BSD loopback
    case 108: // OpenBSD loopback
        return read_ip_version<4>;
    case link_raw_ip:
    case 12:  // raw IP under its old number
    case 228: // raw IPv4
    case 229: // raw IPv6
        return read_ip_version<0>;
    case 113: // Linux SLL
        return read_ethertype<16, 14>;
    case 276: // Linux SLL2
        return read_ethertype<20, 0>;
    case 104:
        return read_cisco_hdlc;
    case 9:
    case link_ppp_in_hdlc:
        return read_ppp;
    case 239:
        return read_nflog;
    default:
        return nullptr;
    }
}

/// ERF declares four bytes for every frame, though some links have two and some tools write none,
/// so no byte of the IP packet is taken for the FCS. A snapshot length may have cut it off already.
void remove_fcs(const uint8_t *frame, FrameSize &size, unsigned fcs_bytes) {
    const uint64_t needed = std::max(ip_packet_end(frame, size.captured), ethernet_header_bytes);
    const uint64_t bytes =
        std::min<uint64_t>(fcs_bytes, size.original - std::min(size.original, needed));
    size.original -= bytes;
    size.captured = std::min<uint64_t>(size.captured, size.original);
    size.had_fcs = bytes > 0;
}

/// Looks for an IPv4 header with a right checksum, or an IPv6 header with the record's length.
std::optional<unsigned> find_ip_header(const Record &record) {
    constexpr unsigned max_link_header_bytes = 256;
    for (unsigned at = 0;
         at <= max_link_header_bytes && at + sizeof(Ipv4Header) <= record.captured_bytes; ++at) {
        const uint8_t *header = record.data + at;
        if (*header == 0x45 && fold(sum_words(header, sizeof(Ipv4Header))) == 0xffff)
            return at;
        if (*header >> 4 == 6 && at + ipv6_header_bytes + big_endian_at(header + ipv6_length_at) ==
                                     record.original_bytes)
            return at;
    }
    return std::nullopt;
}

} // namespace

std::optional<FrameSize> to_ethernet(const Record &record, uint8_t *frame, size_t room) {
    const ReadLink read = reader_of(record.link_type);
    const std::optional<LinkPayload> payload =
        read ? read(record.data, record.captured_bytes) : std::nullopt;
    if (!payload)
        return std::nullopt;
    const uint32_t original =
        std::min(std::max(record.original_bytes, record.captured_bytes) - payload->offset,
                 payload->max_bytes);
    const auto kept = static_cast<uint32_t>(std::min<size_t>(
        {record.captured_bytes - payload->offset, original, room - ethernet_header_bytes}));

    std::copy_n(record.link_type == link_ethernet ? record.data : placeholder_macs.data(), 12,
                frame);
    store(frame + 12, net16(payload->ethertype));
    std::copy_n(record.data + payload->offset, kept, frame + ethernet_header_bytes);
    FrameSize size = {ethernet_header_bytes + kept, uint64_t{ethernet_header_bytes} + original};
    if (record.fcs_bytes)
        remove_fcs(frame, size, record.fcs_bytes);
    return size;
}

void UnreadableRecords::add(const Record &record) {
    constexpr uint64_t records_searched = 10'000;
    if (++_records > records_searched && !_unknown_type.empty())
        return;
    if (_ip_at || reader_of(record.link_type) || (record.link_type == link_erf && !record.erf_type))
        return;
    const std::string type = record.erf_type ? concat("ERF type ", record.erf_type)
                                             : concat("link type ", record.link_type);
    if (_unknown_type.empty())
        _unknown_type = type;
    if (_unknown_type == type)
        _ip_at = find_ip_header(record);
}

std::string UnreadableRecords::describe(const std::string &trace) const {
    const std::string has = concat("trace ", trace, " has ", _records, " records ");
    if (_unknown_type.empty())
        return has + "that end inside their link header, which are skipped";
    return concat(has, "that are skipped, as ", _unknown_type, " cannot be read; ",
                  _ip_at ? concat("the first IP header comes after ", *_ip_at, " bytes, so")
                         : "if N bytes come before each IP header,",
                  " convert it with `editcap -C ", _ip_at ? concat(*_ip_at) : "N",
                  " -L -T rawip IN OUT`");
}

} // namespace nearslice
