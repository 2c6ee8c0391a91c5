#include "base/text.hh"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

namespace nearslice {

std::string lower_case(std::string_view text) {
    std::string lower(text);
    for (char &c : lower)
        c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return lower;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> pieces;
    size_t start = text.find_first_not_of(separators);
    while (start != std::string_view::npos) {
        const size_t end = std::min(text.find_first_of(separators, start), text.size());
        pieces.push_back(text.substr(start, end - start));
        start = text.find_first_not_of(separators, end);
    }
    return pieces;
}

std::optional<uint32_t> parse_unsigned(std::string_view text, uint32_t limit) {
    uint32_t value = 0;
    const char *end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value);
    if (error != std::errc() || stop != end || value > limit)
        return std::nullopt;
    return value;
}

std::optional<uint64_t> parse_hex(std::string_view text) {
    if (lower_case(text.substr(0, 2)) == "0x")
        text.remove_prefix(2);
    uint64_t value = 0;
    const char *end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value, 16);
    return error == std::errc() && stop == end ? std::optional(value) : std::nullopt;
}

std::string format_hex(uint64_t value) {
    std::array<char, 16> digits{};
    return "0x" +
           std::string(digits.data(), std::to_chars(digits.begin(), digits.end(), value, 16).ptr);
}

std::string quote(std::string_view text) {
    constexpr size_t longest = 48;
    std::string shown(text.substr(0, longest));
    for (char &c : shown)
        if (!std::isprint(static_cast<unsigned char>(c)))
            c = '?';
    return "'" + shown + (text.size() > longest ? "...'" : "'");
}

} // namespace nearslice
