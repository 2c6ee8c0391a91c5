// IPv4 addresses as text. Values are in host order.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace nearslice {

class Random;

/// Reads four decimal parts. Leading zeros are refused, because some tools read them as octal.
std::optional<uint32_t> parse_address(std::string_view text);

std::string format_address(uint32_t address);

/// Returns an address outside the private, shared, loopback, link-local, documentation and
/// multicast ranges.
uint32_t random_public_address(Random &random);

/// Returns the mask of a prefix of `length` bits, from 0 to 32.
constexpr uint32_t netmask(unsigned length) {
    return static_cast<uint32_t>(~(uint64_t{UINT32_MAX} >> length));
}

} // namespace nearslice
