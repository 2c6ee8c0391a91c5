#include "trace/synth_flow.hh"

#include "net/ipv6.hh"
#include "trace/repair.hh"
#include "trace/synth.hh"

namespace nearslice {
namespace {

constexpr uint8_t hop_limit = 64;

/// A client keeps its IPv4 address as its interface identifier in 2001:db8::/64, and a server has
/// it as its network in 2400::/8.
Ipv6Address ipv6_address(uint32_t ipv4, bool of_client) {
    Ipv6Address address = of_client ? Ipv6Address{0x20, 0x01, 0x0d, 0xb8} : Ipv6Address{0x24};
    address.back() = 1;
    store(&address[of_client ? 12 : 1], net32(ipv4));
    return address;
}

} // namespace

void SynthFlow::open(uint32_t server_sequence) {
    _stage = Stage::request;
    _ends[1].sequence = server_sequence;
}

Sender SynthFlow::next_sender(Sender otherwise) const {
    if (_stage == Stage::established)
        return otherwise;
    return _stage == Stage::reply ? Sender::server : Sender::client;
}

/// Returns where the transport header goes.
uint8_t *SynthFlow::write_ip(uint8_t *frame, unsigned transport_bytes, Sender sender,
                             uint16_t identification) const {
    constexpr std::array<uint8_t, 6> router_mac = {2, 0, 0, 0, 0, 2};
    std::copy(router_mac.begin(), router_mac.end(), frame);
    std::copy(synthetic_source_mac.begin(), synthetic_source_mac.end(), frame + 6);
    store(frame + 12, net16(over_ipv6 ? ethertype_ipv6 : ethertype_ipv4));

    const bool from_client = sender == Sender::client;
    const uint32_t from = _ends[!from_client].address;
    const uint32_t to = _ends[from_client].address;
    uint8_t *ip = frame + ethernet_header_bytes;
    if (over_ipv6) {
        store(ip, Ipv6Header{net32(6U << 28), net16(transport_bytes), protocol, hop_limit,
                             ipv6_address(from, from_client), ipv6_address(to, !from_client)});
        return ip + sizeof(Ipv6Header);
    }
    store(ip, Ipv4Header{0x45, 0, net16(sizeof(Ipv4Header) + transport_bytes),
                         net16(identification), 0, hop_limit, protocol, 0, net32(from), net32(to)});
    return ip + sizeof(Ipv4Header);
}

unsigned SynthFlow::write(uint8_t *frame, unsigned bytes, Sender sender, uint16_t identification) {
    const bool tcp = protocol == protocol_tcp;
    const bool syn = tcp && _stage <= Stage::reply;
    const unsigned transport_at =
        ethernet_header_bytes + (over_ipv6 ? sizeof(Ipv6Header) : sizeof(Ipv4Header));
    const unsigned payload_at = transport_at + (tcp ? tcp_header_bytes : udp_header_bytes);
    const unsigned end = syn ? payload_at : std::max(bytes, payload_at);

    std::fill_n(frame, ethernet_header_bytes + ipv6_header_bytes + tcp_header_bytes, 0);
    uint8_t *transport = write_ip(frame, end - transport_at, sender, identification);
    End &from = _ends[sender == Sender::server];
    const End &to = _ends[sender == Sender::client];
    store(transport + source_port_at, net16(from.port));
    store(transport + destination_port_at, net16(to.port));
    if (tcp) {
        const bool acknowledges = _stage != Stage::request;
        store(transport + tcp_sequence_at, net32(from.sequence));
        store(transport + tcp_acknowledgement_at, net32(acknowledges ? to.sequence : 0));
        transport[tcp_words_at] = tcp_header_bytes / 4 << 4;
        transport[tcp_flags_at] = (syn ? tcp_syn : 0) | (acknowledges ? tcp_ack : 0);
        store(transport + tcp_window_at, net16(65535));
        from.sequence += syn ? 1 : end - payload_at;
    } else {
        store(transport + udp_length_at, net16(end - transport_at));
        store<uint16_t>(transport + udp_checksum_at, 1); // any but zero, which means none
    }
    repair_checksums(frame, end);

    if (_stage == Stage::request)
        _stage = Stage::reply;
    else
        _stage = syn ? Stage::acknowledgement : Stage::established;
    return std::max(end, min_frame_bytes);
}

} // namespace nearslice
