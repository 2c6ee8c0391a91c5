// Reading what people type.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nearslice {

std::string lower_case(std::string_view text);

/// The non-empty pieces of `text` between any of the `separators`.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

/// A decimal number of at most `limit`, with nothing before or after it.
std::optional<uint32_t> parse_unsigned(std::string_view text, uint32_t limit);

/// A hexadecimal number, with or without 0x.
std::optional<uint64_t> parse_hex(std::string_view text);
std::string format_hex(uint64_t value);

/// `text` in quotes, shortened and with unprintable bytes replaced, for a message.
std::string quote(std::string_view text);

} // namespace nearslice
