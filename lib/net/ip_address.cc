#include "net/ip_address.hh"

#include "net/address.hh"

#include <arpa/inet.h>

namespace nearslice {

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
    if (text.find(':') == std::string_view::npos)
        return parse_address(text);
    Ipv6Address address{};
    if (text.find('\0') != std::string_view::npos ||
        inet_pton(AF_INET6, std::string(text).c_str(), address.data()) != 1)
        return std::nullopt;
    return address;
}

std::string IpAddress::text() const {
    if (!_is_ipv6)
        return format_address(ipv4());
    std::array<char, INET6_ADDRSTRLEN> text{};
    return inet_ntop(AF_INET6, ipv6().data(), text.data(), text.size());
}

} // namespace nearslice
