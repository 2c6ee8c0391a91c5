#include "anonymiser.hh"

#include "base/error.hh"
#include "base/text.hh"
#include "base/text_file.hh"
#include "net/headers.hh"
#include "trace/link_layer.hh"
#include "trace/repair.hh"
#include "trace/synth.hh"

#include <openssl/evp.h>
#include <openssl/rand.h>

namespace nearslice {
namespace {

constexpr uint8_t no_operation = 1; // as an option of IPv4 or TCP

/// Multipath TCP announces addresses in its option.
void blank_multipath(uint8_t *option, const uint8_t *end) {
    constexpr uint8_t multipath = 30;
    while (option + 1 < end && *option != 0) {
        const long length =
            *option == no_operation ? 1 : std::clamp<long>(option[1], 2, end - option);
        if (*option == multipath)
            std::fill_n(option, length, no_operation);
        option += length;
    }
}

/// Returns how much of a transport header is safe to keep. Its checksum covers the old addresses
/// and the payload, so it is overwritten even where no new one can be computed.
unsigned scrub_transport(uint8_t protocol, uint8_t *header, unsigned bytes) {
    if (protocol == protocol_tcp && bytes >= tcp_header_bytes) {
        const unsigned length =
            std::clamp((header[tcp_words_at] >> 4) * 4U, tcp_header_bytes, bytes);
        store<uint16_t>(header + tcp_checksum_at, 0);
        blank_multipath(header + tcp_header_bytes, header + length);
        return length;
    }
    if (protocol == protocol_udp && bytes >= udp_header_bytes) {
        store<uint16_t>(header + udp_checksum_at, load<uint16_t>(header + udp_checksum_at) != 0);
        return udp_header_bytes;
    }
    if ((protocol == protocol_icmp || protocol == protocol_icmpv6) && bytes >= 8) {
        constexpr uint8_t redirect = 5; // names a gateway
        store<uint16_t>(header + icmp_checksum_at, 0);
        return protocol == protocol_icmp && header[0] == redirect ? 4 : 8;
    }
    return 0;
}

} // namespace

Anonymiser::Key Anonymiser::random_key() {
    Key key{};
    if (RAND_bytes(key.data(), key.size()) != 1)
        throw Error("cannot make a random key: give one with --key");
    return key;
}

Anonymiser::Key Anonymiser::read_key(const std::string &path) {
    const std::string text = read_text(path, "key file");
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

unsigned Anonymiser::apply_to_ipv4(uint8_t *packet, unsigned bytes) {
    auto *ip = reinterpret_cast<Ipv4Header *>(packet);
    if (!is_whole_ipv4(ip, bytes))
        return 0;
    map_address(packet + offsetof(Ipv4Header, source), 4);
    map_address(packet + offsetof(Ipv4Header, destination), 4);
    std::fill(packet + sizeof *ip, ip->payload(), no_operation); // options record routes
    const unsigned room = ip->is_later_fragment() ? 0 : ip->total_bytes() - ip->header_bytes();
    const unsigned kept = scrub_transport(ip->protocol, ip->payload(), room);
    if (kept && ip->is_fragment() && ip->protocol == protocol_udp) // it cannot be computed
        store<uint16_t>(ip->payload() + udp_checksum_at, 0);
    return ip->header_bytes() + kept;
}

unsigned Anonymiser::apply_to_ipv6(uint8_t *packet, unsigned bytes) {
    if (bytes < ipv6_header_bytes || *packet >> 4 != 6)
        return 0;
    map_address(packet + ipv6_addresses_at, ipv6_address_bytes);
    map_address(packet + ipv6_addresses_at + ipv6_address_bytes, ipv6_address_bytes);
    return ipv6_header_bytes + scrub_transport(packet[ipv6_protocol_at], packet + ipv6_header_bytes,
                                               bytes - ipv6_header_bytes);
}

unsigned Anonymiser::apply(uint8_t *frame, unsigned bytes) {
    std::copy_n(made_up_addresses.begin(), is_synthetic(frame) ? 6 : 12, frame);
    const auto [type, ip_at] = ether_payload(frame, bytes);
    unsigned kept = std::max(ip_at, ethernet_header_bytes);
    if (type == ethertype_ipv4)
        kept += apply_to_ipv4(frame + ip_at, bytes - ip_at);
    else if (type == ethertype_ipv6)
        kept += apply_to_ipv6(frame + ip_at, bytes - ip_at);
    std::fill(frame + kept, frame + bytes, 0);
    repair_checksums(frame, bytes);
    return kept;
}

} // namespace nearslice
