#include "base/text.hh"

#include "base/error.hh"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>

namespace nearslice {

std::string concat_parts(std::initializer_list<TextPart> parts) {
    std::string text;
    for (const TextPart &part : parts)
        if (part.kind == TextPart::text)
            text += part.characters;
        else if (part.kind == TextPart::character)
            text += static_cast<char>(part.integer);
        else if (part.kind == TextPart::floating)
            text += format_real(part.real, 6);
        else if (part.kind == TextPart::signed_integer)
            text += std::to_string(static_cast<int64_t>(part.integer));
        else
            text += std::to_string(part.integer);
    return text;
}

std::string format_real(double value, int digits) {
    std::array<char, 32> text{};
    return {text.data(),
            std::to_chars(text.begin(), text.end(), value, std::chars_format::general, digits).ptr};
}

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

std::optional<size_t> find_name(std::string_view text,
                                std::initializer_list<std::string_view> names,
                                std::string_view separators) {
    std::string name;
    for (const std::string_view word : split(text, separators))
        name += (name.empty() ? "" : "-") + lower_case(word);
    const auto *found = std::find(names.begin(), names.end(), name);
    return found == names.end() ? std::nullopt : std::optional<size_t>(found - names.begin());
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

std::vector<unsigned> parse_cpu_list(std::string_view text) {
    constexpr uint32_t highest = max_cpus - 1;
    std::vector<bool> listed(max_cpus);
    for (const std::string_view span : split(text, ", \t")) {
        const size_t dash = span.find('-');
        const std::optional<uint32_t> first = parse_unsigned(span.substr(0, dash), highest);
        const std::optional<uint32_t> last = parse_unsigned(span.substr(dash + 1), highest);
        if (!first || !last || *first > *last)
            throw InputError(quote(text), " is not a list of CPUs: give one like 0-3,8");
        std::fill(listed.begin() + *first, listed.begin() + *last + 1, true);
    }
    std::vector<unsigned> cpus;
    for (unsigned cpu = 0; cpu < max_cpus; ++cpu)
        if (listed[cpu])
            cpus.push_back(cpu);
    return cpus;
}

std::string format_cpu_list(std::vector<unsigned> cpus) {
    std::sort(cpus.begin(), cpus.end());
    std::string text;
    for (size_t first = 0, last = 0; first < cpus.size(); first = ++last) {
        while (last + 1 < cpus.size() && cpus[last + 1] == cpus[last] + 1)
            ++last;
        text += concat(first ? "," : "", cpus[first], last > first ? concat('-', cpus[last]) : "");
    }
    return text;
}

Quantity split_quantity(std::string_view text) {
    std::string word;
    for (const std::string_view piece : split(text, " \t_"))
        word += lower_case(piece);
    double value = NAN;
    const char *unit = std::from_chars(word.data(), word.data() + word.size(), value).ptr;
    return {value, word.substr(unit - word.data())};
}

std::optional<bool> parse_boolean(std::string_view text) {
    const bool yes = text == "true" || text == "yes" || text == "1";
    return yes || text == "false" || text == "no" || text == "0" ? std::optional(yes)
                                                                 : std::nullopt;
}

uint64_t parse_bytes(std::string_view text) {
    auto [value, suffix] = split_quantity(text);
    std::string_view unit = suffix;
    constexpr std::string_view multiples = "kmgt";
    if (const size_t power = unit.empty() ? unit.npos : multiples.find(unit[0]);
        power != unit.npos) {
        value *= std::pow(1024, power + 1);
        unit.remove_prefix(unit.substr(1, 1) == "i" ? 2 : 1);
    }
    if (!(value >= 1 && value < 0x1p62) || !(unit.empty() || unit == "b"))
        throw InputError(quote(text), " is not a size: give bytes, or a multiple like 512M or 2G");
    return static_cast<uint64_t>(value);
}

std::string format_bytes(uint64_t bytes) {
    const char *unit = "bytes";
    for (const char *larger : {"KiB", "MiB", "GiB"})
        if (bytes > 0 && bytes % 1024 == 0) {
            bytes /= 1024;
            unit = larger;
        }
    return concat(bytes, ' ', unit);
}

std::string quote(std::string_view text) {
    constexpr size_t max_bytes = 48;
    std::string shown(text.substr(0, max_bytes));
    for (char &c : shown)
        if (!std::isprint(static_cast<unsigned char>(c)))
            c = '?';
    return "'" + shown + (text.size() > max_bytes ? "...'" : "'");
}

} // namespace nearslice
