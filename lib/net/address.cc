#include "net/address.hh"

#include "base/error.hh"
#include "base/statistics.hh"
#include "net/headers.hh"

#include <algorithm>
#include <arpa/inet.h>
#include <array>

namespace nearslice {

std::optional<uint32_t> parse_address(std::string_view text) {
    uint32_t address = 0;
    if (text.find('\0') != std::string_view::npos ||
        inet_pton(AF_INET, std::string(text).c_str(), &address) != 1)
        return std::nullopt;
    return net32(address);
}

std::string format_address(uint32_t address) {
    return concat(address >> 24, '.', address >> 16 & 255, '.', address >> 8 & 255, '.',
                  address & 255);
}

uint32_t random_public_address(Random &random) {
    // Each /8 that holds a special-purpose range (RFC 6890) is left out whole.
    constexpr std::array<uint32_t, 8> special = {10, 100, 127, 169, 172, 192, 198, 203};
    for (;;) {
        const uint32_t address = random.between(1U << 24, (224U << 24) - 1);
        if (std::find(special.begin(), special.end(), address >> 24) == special.end())
            return address;
    }
}

} // namespace nearslice
