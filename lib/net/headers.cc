#include "net/headers.hh"

#include <algorithm>

namespace nearslice {
namespace {

constexpr uint16_t max_802_3_length = 1500;
constexpr uint16_t ethertype_jumbo_llc = 0x8870;
constexpr uint16_t ethertype_pppoe_session = 0x8864;
constexpr uint16_t ethertype_mpls = 0x8847;
constexpr uint16_t ethertype_mpls_multicast = 0x8848;

uint16_t word_at(const uint8_t *frame, unsigned at) {
    return net16(load<uint16_t>(frame + at));
}

bool is_vlan_tag(uint16_t type) {
    return type == 0x8100 || type == 0x88a8 || type == 0x9100;
}

/// An EtherType follows the SNAP header of RFC 1042, and that of IEEE 802.1H.
bool is_snap(const uint8_t *llc) {
    return std::memcmp(llc, "\xaa\xaa\x03\x00\x00", 5) == 0 && (llc[5] == 0 || llc[5] == 0xf8);
}

/// Returns 0 for a PPP protocol that cannot lead to IP.
uint16_t ethertype_of_ppp(uint16_t protocol) {
    switch (protocol) {
    case 0x0021:
        return ethertype_ipv4;
    case 0x0057:
        return ethertype_ipv6;
    case 0x0281:
        return ethertype_mpls;
    default:
        return 0;
    }
}

/// No label says what the stack carries, so the IP version tells (RFC 4928, section 2).
EtherPayload behind_labels(const uint8_t *frame, unsigned bytes, EtherPayload stack) {
    constexpr unsigned label_bytes = 4;
    for (unsigned at = stack.offset + label_bytes; at < bytes; at += label_bytes) {
        if (const bool bottom_of_stack = frame[at - 2] & 1; !bottom_of_stack)
            continue;
        const unsigned version = frame[at] >> 4;
        if (version != 4 && version != 6)
            return stack;
        return {version == 4 ? ethertype_ipv4 : ethertype_ipv6, at};
    }
    return {};
}

EtherPayload walk(const uint8_t *frame, unsigned bytes, EnclosingLengths &lengths) {
    constexpr unsigned vlan_tag_bytes = 4;
    constexpr unsigned snap_bytes = 8;
    constexpr unsigned pppoe_bytes = 8; // with PPP's protocol (RFC 2516)
    EtherPayload payload{0, ethernet_header_bytes};
    auto &[type, at] = payload;
    for (;;) {
        if (at > bytes)
            return {};
        type = word_at(frame, at - 2);
        const bool is_llc = type <= max_802_3_length || type == ethertype_jumbo_llc;
        if (is_vlan_tag(type)) {
            at += vlan_tag_bytes;
        } else if (is_llc && !lengths.ieee_802_3_at && at + snap_bytes <= bytes &&
                   is_snap(frame + at)) {
            lengths.ieee_802_3_at = at - 2;
            at += snap_bytes;
        } else {
            break;
        }
    }
    if (type == ethertype_pppoe_session) {
        if (at + pppoe_bytes > bytes)
            return {};
        if (const uint16_t inner = ethertype_of_ppp(word_at(frame, at + 6))) {
            lengths.pppoe_at = at + 4;
            payload = {inner, at + pppoe_bytes};
        }
    }
    const bool labelled = type == ethertype_mpls || type == ethertype_mpls_multicast;
    return labelled ? behind_labels(frame, bytes, payload) : payload;
}

} // namespace

EtherPayload encapsulated_payload(const uint8_t *frame, unsigned bytes) {
    EnclosingLengths unused;
    return walk(frame, bytes, unused);
}

EnclosingLengths enclosing_lengths(const uint8_t *frame, unsigned bytes) {
    EnclosingLengths lengths;
    walk(frame, bytes, lengths);
    return lengths;
}

void set_enclosing_lengths(uint8_t *frame, unsigned end) {
    const EnclosingLengths lengths = enclosing_lengths(frame, end);
    if (const unsigned at = lengths.ieee_802_3_at) {
        const unsigned length = end - at - 2;
        store(frame + at, net16(length <= max_802_3_length ? length : ethertype_jumbo_llc));
    }
    if (const unsigned at = lengths.pppoe_at)
        store(frame + at, net16(std::min<unsigned>(end - at - 2, UINT16_MAX)));
}

} // namespace nearslice
