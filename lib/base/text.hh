// Parses and formats the values that people type.
#pragma once

#include "base/error.hh"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nearslice {

std::string lower_case(std::string_view text);

/// Returns the non-empty pieces of `text` between any of the `separators`.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

/// Returns the texts or numbers with a `separator` between them.
template <typename Part>
std::string join(const std::vector<Part> &parts, std::string_view separator = " ") {
    std::string text;
    for (const Part &part : parts)
        text += concat(text.empty() ? "" : separator, part);
    return text;
}

/// Returns the index of the one of `names` that `text` spells, in any letter case, and with any of
/// `separators` for a dash.
std::optional<size_t> find_name(std::string_view text,
                                std::initializer_list<std::string_view> names,
                                std::string_view separators = "");

/// Reads a decimal number of at most `limit`, with nothing before or after it.
std::optional<uint32_t> parse_unsigned(std::string_view text, uint32_t limit);

/// Reads a hexadecimal number, with or without 0x.
std::optional<uint64_t> parse_hex(std::string_view text);
std::string format_hex(uint64_t value);
/// Formats a number with at most `digits` significant digits, as printf's %g does.
std::string format_real(double value, int digits);

inline constexpr unsigned max_cpus = 8192;

/// Reads a list such as `0-3,8`, which may be empty, into rising order. Throws InputError.
std::vector<unsigned> parse_cpu_list(std::string_view text);
std::string format_cpu_list(std::vector<unsigned> cpus);

struct Quantity {
    double value;     ///< NaN if the text starts with no number
    std::string unit; ///< the rest, in lower case and without spaces
};
Quantity split_quantity(std::string_view text);

/// Reads `4096`, `512M`, `1.5 GiB` or `2gb`. Multiples are powers of 1,024. Throws InputError.
uint64_t parse_bytes(std::string_view text);

/// Formats a size in the largest unit that divides it, like `4 KiB` or `256 MiB`.
std::string format_bytes(uint64_t bytes);

/// Reads true, yes or 1, and false, no or 0, as Click does.
std::optional<bool> parse_boolean(std::string_view text);

/// Returns `text` in quotes, shortened and with unprintable bytes replaced, for a message.
std::string quote(std::string_view text);

} // namespace nearslice
