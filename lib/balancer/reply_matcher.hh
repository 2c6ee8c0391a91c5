// Tells replies from requests, on a link that carries both to a NAPT and a balancer.
#pragma once

#include "net/burst.hh"
#include "net/ip_address.hh"

#include <vector>

namespace nearslice {

/// An IPv4 reply is sent to a public address. IPv6 is not translated, so its replies are known by
/// coming from a backend, or by being an ICMPv6 error about a packet that was sent to one.
class ReplyMatcher {
public:
    /// `public_addresses` are in network order.
    explicit ReplyMatcher(const std::vector<uint32_t> &public_addresses = {});

    /// Reads an IPv6 backend as a balancer does, or a prefix that holds nothing but backends.
    void add_backends(std::string_view text);

    /// Returns the replies among packets of either version.
    Positions replies_in(const Burst &burst) const;

private:
    bool is_reply(const Ipv6Header *ip, unsigned bytes) const;
    bool is_public(uint32_t address) const;
    bool is_backend(IpAddress address) const;

    uint32_t _lowest = 0;
    uint32_t _span = 0; ///< the addresses from the lowest public one to the highest
    bool _contiguous = false;
    std::vector<uint32_t> _public;                         ///< sorted, in host order
    std::vector<std::pair<IpAddress, unsigned>> _backends; ///< prefixes and their lengths
};

} // namespace nearslice
