#include "loadgen/flow_headers.hh"

#include "net/checksum.hh"
#include "net/forwarding.hh"
#include "trace/flows.hh"
#include "trace/repair.hh"

#include <algorithm>
#include <string_view>

namespace nearslice {
namespace {

constexpr unsigned echo_header_bytes = 8;
constexpr unsigned echo_identifier_at = 4;

uint8_t echo_request_type(bool over_ipv4) {
    return over_ipv4 ? 8 : icmpv6_echo_request;
}

uint8_t echo_reply_type(bool over_ipv4) {
    return over_ipv4 ? 0 : icmpv6_echo_reply;
}

/// Where the IP header's two addresses lie, side by side.
struct AddressFields {
    unsigned source_at;
    unsigned destination_at;
    unsigned bytes;
};

AddressFields address_fields(const FlowHeaders &headers) {
    const bool over_ipv4 = headers.transport.over_ipv4;
    const unsigned at =
        headers.ip_at + (over_ipv4 ? offsetof(Ipv4Header, source) : offsetof(Ipv6Header, source));
    const unsigned bytes = over_ipv4 ? 4 : ipv6_address_bytes;
    return {at, at + bytes, bytes};
}

/// Overwrites a field, and returns what that adds to a sum.
uint64_t replace_field(uint8_t *field, const void *value, unsigned bytes) {
    const uint16_t before = fold(sum_words(field, bytes));
    std::memcpy(field, value, bytes);
    return change(before, fold(sum_words(field, bytes)));
}

void write_ip_header(uint8_t *packet, const Transport &like, unsigned transport_bytes) {
    constexpr uint8_t hops = 64;
    if (like.over_ipv4)
        store(packet, Ipv4Header{0x45, 0, net16(sizeof(Ipv4Header) + transport_bytes), 0, 0, hops,
                                 like.protocol, 0, 0, 0});
    else
        store(packet,
              Ipv6Header{net32(6U << 28), net16(transport_bytes), like.protocol, hops, {}, {}});
}

/// Fills in a TCP header of zeros with the segment that comes before `answer`.
void write_tcp_before(const uint8_t *answer, uint8_t *tcp) {
    const bool opens = (answer[tcp_flags_at] & (tcp_syn | tcp_ack)) == (tcp_syn | tcp_ack);
    const uint32_t acknowledged = net32(load<uint32_t>(answer + tcp_acknowledgement_at));
    store(tcp + tcp_sequence_at, net32(acknowledged - opens));
    if (!opens)
        store(tcp + tcp_acknowledgement_at, load<uint32_t>(answer + tcp_sequence_at));
    tcp[tcp_words_at] = tcp_header_bytes / 4 << 4;
    tcp[tcp_flags_at] = opens ? tcp_syn : tcp_ack;
    store<uint16_t>(tcp + tcp_window_at, UINT16_MAX);
}

} // namespace

uint64_t Endpoints::hash() const {
    static_assert(std::has_unique_object_representations_v<Endpoints>);
    return std::hash<std::string_view>()({reinterpret_cast<const char *>(this), sizeof *this});
}

std::optional<FlowHeaders> FlowHeaders::find(const uint8_t *frame, unsigned bytes) {
    const std::optional<Transport> found = find_transport(frame, bytes);
    if (!found)
        return std::nullopt;
    const auto of_kind = [&](Kind kind, unsigned header_bytes) -> std::optional<FlowHeaders> {
        if (header_bytes > found->bytes)
            return std::nullopt;
        return FlowHeaders{kind, ether_payload(frame, bytes).offset, *found, header_bytes};
    };
    const uint8_t *header = frame + found->offset;
    const uint8_t protocol = found->protocol;
    const bool icmp = protocol == (found->over_ipv4 ? protocol_icmp : protocol_icmpv6);
    if (found->later_fragment) {
        const bool hidden = !found->over_ipv4 && protocol == ipv6_destination_options;
        const bool of_a_flow = protocol == protocol_tcp || protocol == protocol_udp || icmp;
        return of_a_flow || hidden ? of_kind(later_fragment, 0) : std::nullopt;
    }
    if (protocol == protocol_tcp && found->bytes >= tcp_header_bytes)
        return of_kind(tcp, std::max(tcp_header_bytes, (header[tcp_words_at] >> 4) * 4U));
    if (protocol == protocol_udp)
        return of_kind(udp, udp_header_bytes);
    if (icmp && found->bytes > 0 && header[0] == echo_request_type(found->over_ipv4))
        return of_kind(echo_request, echo_header_bytes);
    if (icmp && found->bytes > 0 && header[0] == echo_reply_type(found->over_ipv4))
        return of_kind(echo_reply, echo_header_bytes);
    return std::nullopt;
}

Endpoints FlowHeaders::endpoints(const uint8_t *frame) const {
    const AddressFields addresses = address_fields(*this);
    const uint8_t *header = frame + transport.offset;
    Endpoints ends = {{}, {}, transport.protocol, transport.over_ipv4};
    std::memcpy(ends.source.address.data(), frame + addresses.source_at, addresses.bytes);
    std::memcpy(ends.destination.address.data(), frame + addresses.destination_at, addresses.bytes);
    if (kind == tcp || kind == udp) {
        ends.source.port = load<uint16_t>(header + source_port_at);
        ends.destination.port = load<uint16_t>(header + destination_port_at);
    } else if (kind != later_fragment) {
        ends.source.port = ends.destination.port = load<uint16_t>(header + echo_identifier_at);
    }
    return ends;
}

void FlowHeaders::set_endpoints(uint8_t *frame, const Endpoints &ends) const {
    const auto [source_at, destination_at, bytes] = address_fields(*this);
    const uint64_t source = replace_field(frame + source_at, &ends.source.address, bytes);
    const uint64_t destination =
        replace_field(frame + destination_at, &ends.destination.address, bytes);
    if (transport.over_ipv4) {
        auto *ip = reinterpret_cast<Ipv4Header *>(frame + ip_at);
        ip->checksum = updated(ip->checksum, source + destination);
    }
    if (kind == later_fragment)
        return;

    uint8_t *header = frame + transport.offset;
    const uint64_t ports =
        kind == tcp || kind == udp
            ? replace_field(header + source_port_at, &ends.source.port, 2) +
                  replace_field(header + destination_port_at, &ends.destination.port, 2)
            : replace_field(header + echo_identifier_at, &ends.destination.port, 2);
    // A source route or a Home Address option gives the pseudo-header an address of its own.
    update_checksum(frame, ports,
                    (transport.source_at == source_at ? source : 0) +
                        (transport.destination_at == destination_at ? destination : 0));
}

uint32_t FlowHeaders::identification(const uint8_t *frame) const {
    return FlowFields::find(frame, transport.offset + transport.bytes).identification;
}

void FlowHeaders::update_checksum(uint8_t *frame, uint64_t own_change,
                                  uint64_t pseudo_header_change) const {
    const unsigned at = kind == tcp   ? tcp_checksum_at
                        : kind == udp ? udp_checksum_at
                                      : icmp_checksum_at;
    const bool has_pseudo_header = transport.protocol != protocol_icmp;
    update_transport_checksum(frame + transport.offset + at,
                              fold(own_change + (has_pseudo_header ? pseudo_header_change : 0)),
                              kind == udp);
}

unsigned make_up_request(const uint8_t *reply, const FlowHeaders &headers, unsigned payload_bytes,
                         uint8_t *request, unsigned max_bytes) {
    const bool over_ipv4 = headers.transport.over_ipv4;
    const bool tcp = headers.kind == FlowHeaders::tcp;
    const unsigned at = headers.ip_at + (over_ipv4 ? sizeof(Ipv4Header) : sizeof(Ipv6Header));
    const unsigned length = (tcp ? tcp_header_bytes : udp_header_bytes) + payload_bytes;
    const unsigned end = at + length;
    if (headers.kind == FlowHeaders::later_fragment || end > max_bytes)
        return 0;
    std::copy_n(reply, headers.ip_at, request);
    swap_mac_addresses(request);
    write_ip_header(request + headers.ip_at, headers.transport, length);
    std::fill(request + at, request + end, 0);
    set_enclosing_lengths(request, end);

    if (tcp) {
        write_tcp_before(reply + headers.transport.offset, request + at);
    } else if (headers.kind == FlowHeaders::udp) {
        store(request + at + udp_length_at, net16(length));
        store<uint16_t>(request + at + udp_checksum_at, UINT16_MAX); // 0 would mean none
    } else {
        request[at] = echo_request_type(over_ipv4);
    }
    const std::optional<FlowHeaders> own = FlowHeaders::find(request, end);
    if (!own)
        return 0;
    own->set_endpoints(request, headers.endpoints(reply).reversed());
    repair_checksums(request, end);
    return end;
}

unsigned shift_flow_port(uint8_t *frame, unsigned bytes, uint64_t pass) {
    constexpr unsigned ports = fresh_passes;
    constexpr unsigned lowest = 65536 - ports;
    // Prime to `ports`, and near its golden section, so that a run of neighbouring ports is slow
    // to land on itself.
    constexpr unsigned step = 39'869;

    const FlowFields fields = FlowFields::find(frame, bytes);
    const bool udp = fields.protocol == protocol_udp;
    const unsigned checksum_at = fields.ports_at + (udp ? udp_checksum_at : tcp_checksum_at);
    if (pass == 0 || fields.ports_at == 0 || checksum_at + 2 > bytes)
        return 0;
    uint8_t *source = frame + fields.ports_at;
    const uint8_t *addresses = frame + fields.addresses_at;
    int order = std::memcmp(source, source + 2, 2);
    if (order == 0)
        order = std::memcmp(addresses, addresses + fields.address_bytes, fields.address_bytes);

    uint8_t *field = order >= 0 ? source : source + 2;
    const auto before = load<uint16_t>(field);
    const uint16_t after = net16(lowest + (net16(before) + ports - lowest + pass * step) % ports);
    store(field, after);
    update_transport_checksum(frame + checksum_at, fold(change(before, after)), udp);
    return checksum_at + 2;
}

} // namespace nearslice
