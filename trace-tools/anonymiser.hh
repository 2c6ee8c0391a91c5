// Removes from a frame what would identify its hosts.
//
// Addresses are mapped by Crypto-PAn (Xu, Fan, Ammar and Moon, ICNP 2002): two that share their
// first n bits still do. Options, tunnels, ICMP errors, ARP and applications carry addresses too,
// and new ones are invented all the time. So the output starts as zeros, and a field is copied
// into it only if it is known to be harmless.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

struct evp_cipher_ctx_st;

namespace nearslice {

class Anonymiser {
public:
    /// An AES-128 key, and the secret that pads addresses.
    using Key = std::array<uint8_t, 32>;

    static Key random_key();

    /// Reads a key from a file of 64 hexadecimal digits.
    static Key read_key(const std::string &path);

    explicit Anonymiser(const Key &key);

    /// Returns the length of the frame's headers. The rest becomes zeros, with checksums to match.
    unsigned apply(uint8_t *frame, unsigned bytes);

private:
    using CipherBlock = std::array<uint8_t, 16>;

    void encrypt(CipherBlock *blocks, unsigned count);
    void map_address(uint8_t *address, unsigned bytes);
    unsigned copy_ipv4(const uint8_t *from, uint8_t *to, unsigned bytes);
    unsigned copy_ipv6(const uint8_t *from, uint8_t *to, unsigned bytes);

    std::unique_ptr<evp_cipher_ctx_st, void (*)(evp_cipher_ctx_st *)> _cipher;
    CipherBlock _pad{};
    std::vector<uint8_t> _original;
};

} // namespace nearslice
