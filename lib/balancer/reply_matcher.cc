#include "balancer/reply_matcher.hh"

#include "base/text.hh"
#include "flow/ipv6_packet.hh"

#include <algorithm>

namespace nearslice {

ReplyMatcher::ReplyMatcher(const std::vector<uint32_t> &public_addresses) {
    for (const uint32_t address : public_addresses)
        _public.push_back(net32(address));
    if (_public.empty())
        return;
    std::sort(_public.begin(), _public.end());
    _lowest = _public.front();
    _span = _public.back() - _lowest + 1;
    _contiguous = _span == _public.size();
}

void ReplyMatcher::add_backends(std::string_view text) {
    const std::vector<std::string_view> words = split(text, " \t\r\n\"");
    const std::string_view word = words.empty() ? "" : words.front(); // a weight may follow
    const size_t slash = word.find('/');
    const IpAddress address = IpAddress::parse(word.substr(0, slash)).value_or(0);
    const std::optional<uint32_t> length =
        slash == std::string_view::npos ? 128 : parse_unsigned(word.substr(slash + 1), 128);
    if (!address.is_ipv6() || !length)
        throw InputError(quote(text), " is not an IPv6 backend: write it like 2001:db8::1");
    _backends.emplace_back(address.masked(*length), *length);
}

Positions ReplyMatcher::replies_in(const Burst &burst) const {
    Positions found = 0;
    uint8_t first_bytes = 0;
    for (unsigned i = burst.size; i-- > 0;) {
        found = 2 * found + (net32(burst.ip[i]->destination) - _lowest < _span);
        first_bytes |= burst.ip[i]->version_and_words;
    }
    if (!_contiguous)
        for_each_position(found, [&](unsigned i) {
            found ^= Positions{!is_public(net32(burst.ip[i]->destination))} << i;
        });
    for (unsigned i = 0; first_bytes & in_version_6_but_not_4 && i < burst.size; ++i)
        if (burst.ip[i]->version() == 6)
            found = (found & ~position(i)) | Positions{is_reply(burst.ipv6(i), burst.bytes[i])}
                                                 << i;
    return found;
}

bool ReplyMatcher::is_public(uint32_t address) const {
    return std::binary_search(_public.begin(), _public.end(), address);
}

bool ReplyMatcher::is_backend(IpAddress address) const {
    return std::any_of(_backends.begin(), _backends.end(), [&](const auto &prefix) {
        return address.masked(prefix.second) == prefix.first;
    });
}

bool ReplyMatcher::is_reply(const Ipv6Header *ip, unsigned bytes) const {
    constexpr unsigned quote_at = sizeof *ip + icmpv6_header_bytes;
    if (bytes < sizeof *ip)
        return false;
    const auto *start = reinterpret_cast<const uint8_t *>(ip);
    return is_backend(ip->source) ||
           (ip->next_header == protocol_icmpv6 && bytes >= quote_at + sizeof *ip &&
            is_icmpv6_error(start[sizeof *ip]) &&
            is_backend(reinterpret_cast<const Ipv6Header *>(start + quote_at)->destination));
}

} // namespace nearslice
