#include "base/text_file.hh"

#include "base/error.hh"
#include "base/input_file.hh"

#include <algorithm>
#include <array>

namespace nearslice {
namespace {

std::string read_all(const std::string &path, const char *kind) {
    constexpr size_t most_bytes = size_t{256} << 20;
    InputFile file(path, kind);
    std::string text;
    std::array<char, 65536> block{};
    while (const size_t got = file.read(block.data(), block.size())) {
        text.append(block.data(), got);
        if (text.size() > most_bytes)
            throw InputError(kind, " ", path, " is over ", most_bytes >> 20,
                             " MiB: check that it is the right file");
    }
    if (file.cut_short())
        throw InputError(kind, " ", path, " is cut short: copy it again");
    return text;
}

/// Removes a byte-order mark. UTF-16, as Windows shells write it, becomes ASCII.
std::string without_mark(const std::string &text) {
    if (text.compare(0, 3, "\xef\xbb\xbf") == 0)
        return text.substr(3);
    const bool big_endian = text.compare(0, 2, "\xfe\xff") == 0;
    if (!big_endian && text.compare(0, 2, "\xff\xfe") != 0)
        return text;
    std::string narrow;
    for (size_t at = 2; at + 1 < text.size(); at += 2)
        narrow += text[at + !big_endian] ? '?' : text[at + big_endian];
    return narrow;
}

} // namespace

std::string read_text(const std::string &path, const char *kind) {
    return without_mark(read_all(path, kind));
}

void for_each_line(const std::string &path, const char *kind,
                   const std::function<void(std::string_view)> &take) {
    const std::string text = read_text(path, kind);
    size_t number = 1;
    for (size_t start = 0; start < text.size(); ++number) {
        const size_t end = std::min(text.find_first_of("\r\n", start), text.size());
        try {
            take(std::string_view(text).substr(start, end - start));
        } catch (const InputError &error) {
            throw InputError(path, ", line ", number, ": ", error.what());
        }
        start = end + (text.compare(end, 2, "\r\n") == 0 ? 2 : 1);
    }
}

} // namespace nearslice
