// An address of either version, for settings and routes. Packets and flow tables keep their own.
#pragma once

#include "net/ipv6.hh"

#include <string>
#include <string_view>

namespace nearslice {

/// Addresses are ordered as numbers, with those of IPv4 first.
class [[gnu::packed]] IpAddress {
public:
    /// `ipv4` is in host order.
    constexpr IpAddress(uint32_t ipv4 = 0) : _bits(__uint128_t{ipv4} << 96) {}
    IpAddress(const Ipv6Address &ipv6)
        : _bits(reversed(load<__uint128_t>(ipv6.data()))), _is_ipv6(true) {}

    /// Reads IPv4 as parse_address() does, or any form of IPv6 in RFC 4291.
    static std::optional<IpAddress> parse(std::string_view text);

    /// Formats IPv6 as RFC 5952 asks.
    std::string text() const;

    bool is_ipv6() const { return _is_ipv6; }
    unsigned max_length() const { return _is_ipv6 ? 128 : 32; }
    bool is_unspecified() const { return _bits == 0; }

    /// Returns an IPv4 address in host order.
    uint32_t ipv4() const { return static_cast<uint32_t>(_bits >> 96); }

    /// An IPv4 address is given in its mapped form (RFC 4291, section 2.5.5.2).
    Ipv6Address ipv6() const {
        const __uint128_t wire = reversed(_is_ipv6 ? _bits : uint64_t{0xffff} << 32 | ipv4());
        return load<Ipv6Address>(&wire);
    }

    /// Returns the first address of the prefix of `length` bits that this one is in.
    IpAddress masked(unsigned length) const {
        IpAddress first = *this;
        first._bits &= length < 128 ? ~(~__uint128_t{0} >> length) : ~__uint128_t{0};
        return first;
    }

    bool operator==(const IpAddress &other) const {
        return _is_ipv6 == other._is_ipv6 && _bits == other._bits;
    }
    bool operator!=(const IpAddress &other) const { return !(*this == other); }
    bool operator<(const IpAddress &other) const {
        return _is_ipv6 == other._is_ipv6 ? _bits < other._bits : other._is_ipv6;
    }

private:
    static __uint128_t reversed(__uint128_t bytes) {
        return __uint128_t{__builtin_bswap64(static_cast<uint64_t>(bytes))} << 64 |
               __builtin_bswap64(static_cast<uint64_t>(bytes >> 64));
    }

    __uint128_t _bits; ///< an IPv4 address has the top 32
    bool _is_ipv6 = false;
};

} // namespace nearslice
