#include "anonymiser.hh"

#include "base/error.hh"
#include "base/text.hh"
#include "base/text_file.hh"
#include "net/ipv6.hh"
#include "trace/link_layer.hh"
#include "trace/repair.hh"
#include "trace/synth.hh"
#include "trace/transport.hh"

#include <bitset>
#include <openssl/evp.h>
#include <openssl/rand.h>

namespace nearslice {
namespace {

// Each copy_ function writes into zeros, and returns the length of the header that it has kept.

/// The options that carry only sizes, sequence numbers and times (RFC 9293, 7323 and 2018).
bool is_harmless_tcp_option(uint8_t kind, unsigned bytes) {
    enum Kind { segment_size = 2, window_scale = 3, sack_permitted = 4, sack = 5, timestamps = 8 };
    return (kind == segment_size && bytes == 4) || (kind == window_scale && bytes == 3) ||
           (kind == sack_permitted && bytes == 2) || (kind == timestamps && bytes == 10) ||
           (kind == sack && bytes > 2 && bytes % 8 == 2);
}

/// Other options become no-operations. Nothing is kept after the end of the list, or after a
/// malformed or repeated option, which suggests that a wrong data offset has led into the payload.
void copy_tcp_options(const uint8_t *from, const uint8_t *end, uint8_t *to) {
    std::bitset<256> seen;
    while (from < end && *from != end_of_options) {
        const unsigned bytes = option_bytes(from, end);
        if (bytes == 0 || seen[*from])
            return;
        seen[*from] = is_harmless_tcp_option(*from, bytes);
        to = seen[*from] ? std::copy_n(from, bytes, to) : std::fill_n(to, bytes, no_operation);
        from += bytes;
    }
}

unsigned copy_tcp(const uint8_t *from, uint8_t *to, unsigned bytes) {
    constexpr uint8_t urgent = 0x20;
    constexpr unsigned urgent_pointer_at = 18;
    const auto copy = [&](unsigned first, unsigned end) {
        std::copy(from + first, from + end, to + first);
    };
    copy(source_port_at, tcp_acknowledgement_at);
    copy(tcp_words_at, tcp_checksum_at);
    if (from[tcp_flags_at] & tcp_ack) // without their flags, these two fields may hold anything
        copy(tcp_acknowledgement_at, tcp_words_at);
    if (from[tcp_flags_at] & urgent)
        copy(urgent_pointer_at, tcp_header_bytes);
    const unsigned header_bytes = (from[tcp_words_at] >> 4) * 4U;
    if (header_bytes < tcp_header_bytes || header_bytes > bytes)
        return tcp_header_bytes;
    copy_tcp_options(from + tcp_header_bytes, from + header_bytes, to + tcp_header_bytes);
    return header_bytes;
}

/// The second word of the header depends on the type, and may be an address.
unsigned copy_icmp(const uint8_t *from, uint8_t *to, bool over_ipv4) {
    constexpr unsigned header_bytes = 8;
    const uint8_t type = from[0];
    const uint8_t code = from[1];
    const bool is_echo = over_ipv4 ? type == 0 || type == 8 : type == 128 || type == 129;
    const bool has_mtu = over_ipv4 ? type == 3 && code == 4 : type == 2;
    const unsigned kept_from = is_echo ? 4 : has_mtu ? 6 : header_bytes;
    std::copy_n(from, icmp_checksum_at, to);
    std::copy(from + kept_from, from + header_bytes, to + kept_from);
    return header_bytes;
}

/// No checksum is kept, as it covers the old addresses and the payload.
unsigned copy_transport(uint8_t protocol, const uint8_t *from, uint8_t *to, unsigned bytes,
                        bool over_ipv4) {
    if (protocol == protocol_tcp && bytes >= tcp_header_bytes)
        return copy_tcp(from, to, bytes);
    if (protocol == protocol_udp && bytes >= udp_header_bytes) {
        std::copy_n(from, udp_checksum_at, to);
        const bool has_checksum = load<uint16_t>(from + udp_checksum_at) != 0;
        store<uint16_t>(to + udp_checksum_at, has_checksum); // so that one is computed
        return udp_header_bytes;
    }
    if (protocol == (over_ipv4 ? protocol_icmp : protocol_icmpv6) && bytes >= 8)
        return copy_icmp(from, to, over_ipv4);
    return 0;
}

bool are_well_formed(const uint8_t *option, const uint8_t *end) {
    for (unsigned bytes = 0; option < end && *option != end_of_options; option += bytes)
        if ((bytes = option_bytes(option, end)) == 0)
            return false;
    return true;
}

/// Keeps a fragment header, and blanks well-formed options. A routing header's length cannot be
/// checked, so nothing after one is trusted to be a header.
unsigned copy_ipv6_extension(uint8_t type, const uint8_t *from, uint8_t *to, unsigned bytes) {
    constexpr uint16_t offset_and_more = net16(0xfff9);
    if (type == ipv6_fragment) {
        to[0] = from[0];
        store<uint16_t>(to + 2, load<uint16_t>(from + 2) & offset_and_more);
        std::copy(from + 4, from + bytes, to + 4);
        return bytes;
    }
    unsigned at = 2;
    while (at < bytes)
        at += from[at] == 0 ? 1 : at + 1 < bytes ? 2 + from[at + 1] : 2;
    if (type == ipv6_routing || at != bytes)
        return 0;
    std::copy_n(from, 2, to); // zeros are padding
    return bytes;
}

/// A PPPoE session stands for a subscriber, and an entropy label is a hash of the addresses (RFC
/// 6790), so all get the same number. The frame is zeros from `payload_at` on, which makes
/// ether_payload() stop at any labels.
void replace_link_numbers(uint8_t *frame, unsigned payload_at, unsigned bytes) {
    constexpr uint32_t first_unreserved_label = net32(16 << 12);
    constexpr uint32_t class_bottom_and_ttl = net32(0xfff);
    constexpr uint32_t pppoe_session_1 = net32(0x1100'0001);
    const EtherPayload stack = ether_payload(frame, bytes);
    for (unsigned at = stack.offset ?: payload_at; at < payload_at; at += sizeof(uint32_t))
        store(frame + at,
              first_unreserved_label | (load<uint32_t>(frame + at) & class_bottom_and_ttl));
    if (const unsigned length_at = enclosing_lengths(frame, bytes).pppoe_at)
        store(frame + length_at - sizeof pppoe_session_1, pppoe_session_1);
}

/// Behind labels, only a length that agrees with the frame's tells IP from a MAC address.
bool may_be_pseudowire(const uint8_t *frame, unsigned ip_at, unsigned bytes) {
    constexpr unsigned max_padding_and_fcs = 30;
    const unsigned end = ip_packet_end(frame, bytes);
    return follows_labels(frame, ip_at) &&
           (!end || end > bytes || end + max_padding_and_fcs < bytes);
}

} // namespace

Anonymiser::Key Anonymiser::random_key() {
    Key key{};
    if (RAND_bytes(key.data(), key.size()) != 1)
        throw Error("cannot make a random key: give one with --key");
    return key;
}

Anonymiser::Key Anonymiser::read_key(const std::string &path) {
    const std::string text = read_text(path, {"key file", 4 << 10});
    std::string digits;
    for (const std::string_view piece : split(text, " \t\r\n:"))
        digits += piece;
    Key key{};
    if (digits.size() != 2 * key.size() ||
        digits.find_first_not_of("0123456789abcdefABCDEF") != digits.npos)
        throw InputError("key file ", path, " does not hold just 64 hexadecimal digits: make one ",
                         "with `openssl rand -hex 32`");
    for (size_t i = 0; i < key.size(); ++i)
        key[i] = parse_hex(digits.substr(2 * i, 2)).value_or(0);
    return key;
}

Anonymiser::Anonymiser(const Key &key) : _cipher(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free) {
    if (!_cipher ||
        EVP_EncryptInit_ex(_cipher.get(), EVP_aes_128_ecb(), nullptr, key.data(), nullptr) != 1)
        throw Error("OpenSSL offers no AES-128: check its configuration");
    std::copy(key.begin() + 16, key.end(), _pad.begin());
    encrypt(&_pad, 1);
}

void Anonymiser::encrypt(CipherBlock *blocks, unsigned count) {
    auto *data = reinterpret_cast<uint8_t *>(blocks);
    if (int written = 0;
        EVP_EncryptUpdate(_cipher.get(), data, &written, data, count * sizeof *blocks) != 1)
        throw Error("OpenSSL failed to encrypt: check its configuration");
}

/// Bit n is flipped by the first bit of the cipher of the n bits before it, filled up from the pad.
void Anonymiser::map_address(uint8_t *address, unsigned bytes) {
    std::array<CipherBlock, 8 * ipv6_address_bytes> blocks{};
    CipherBlock prefix = _pad;
    for (unsigned bit = 0; bit < 8 * bytes; ++bit) {
        blocks[bit] = prefix;
        prefix[bit / 8] ^= (prefix[bit / 8] ^ address[bit / 8]) & 0x80 >> bit % 8;
    }
    encrypt(blocks.data(), 8 * bytes);
    for (unsigned bit = 0; bit < 8 * bytes; ++bit)
        address[bit / 8] ^= (blocks[bit][0] & 0x80) >> bit % 8;
}

unsigned Anonymiser::copy_ipv4(const uint8_t *from, uint8_t *to, unsigned bytes) {
    const auto *ip = reinterpret_cast<const Ipv4Header *>(from);
    if (!is_whole_ipv4(ip, bytes))
        return 0;
    std::copy_n(from, sizeof *ip, to);
    store<uint16_t>(to + offsetof(Ipv4Header, checksum), 0);
    map_address(to + offsetof(Ipv4Header, source), 4);
    map_address(to + offsetof(Ipv4Header, destination), 4);
    uint8_t *transport = to + ip->header_bytes();
    std::fill(to + sizeof *ip, transport, no_operation); // options record routes

    // Malformed options suggest a wrong header length, and then what follows is no header.
    if (ip->is_later_fragment() || !are_well_formed(from + sizeof *ip, ip->payload()))
        return ip->header_bytes();
    const unsigned kept = copy_transport(ip->protocol, ip->payload(), transport,
                                         ip->total_bytes() - ip->header_bytes(), true);
    if (kept && ip->is_fragment() && ip->protocol == protocol_udp) // it cannot be computed
        store<uint16_t>(transport + udp_checksum_at, 0);
    return ip->header_bytes() + kept;
}

/// The flow label is left out, as senders derive it from the addresses.
unsigned Anonymiser::copy_ipv6(const uint8_t *from, uint8_t *to, unsigned bytes) {
    if (bytes < ipv6_header_bytes || *from >> 4 != 6)
        return 0;
    constexpr uint32_t version_and_class = net32(0xfff00000);
    store(to, load<uint32_t>(from) & version_and_class);
    std::copy(from + ipv6_length_at, from + ipv6_header_bytes, to + ipv6_length_at);
    map_address(to + ipv6_addresses_at, ipv6_address_bytes);
    map_address(to + ipv6_addresses_at + ipv6_address_bytes, ipv6_address_bytes);
    const auto *ip = reinterpret_cast<const Ipv6Header *>(from);
    const unsigned end = std::min(bytes, ip->total_bytes());
    unsigned kept = ipv6_header_bytes;
    const std::optional<Ipv6Payload> payload =
        ipv6_payload(ip, end, [&](uint8_t type, unsigned at, unsigned length) {
            kept += at == kept ? copy_ipv6_extension(type, from + at, to + at, length) : 0;
        });
    if (!payload || payload->offset != kept || payload->later_fragment)
        return kept;
    return kept + copy_transport(payload->protocol, from + kept, to + kept, end - kept, false);
}

unsigned Anonymiser::apply(uint8_t *frame, unsigned bytes) {
    _original.assign(frame, frame + bytes);
    const auto [type, ip_at] = ether_payload(frame, bytes);
    unsigned kept = std::max(ip_at, ethernet_header_bytes);
    std::copy_n(placeholder_macs.begin(), is_synthetic(frame) ? 6 : 12, frame);
    std::fill(frame + kept, frame + bytes, 0);
    replace_link_numbers(frame, kept, bytes);
    if ((type != ethertype_ipv4 && type != ethertype_ipv6) ||
        may_be_pseudowire(_original.data(), ip_at, bytes))
        return kept;
    kept += type == ethertype_ipv4
                ? copy_ipv4(_original.data() + ip_at, frame + ip_at, bytes - ip_at)
                : copy_ipv6(_original.data() + ip_at, frame + ip_at, bytes - ip_at);
    repair_checksums(frame, bytes);
    return kept;
}

} // namespace nearslice
