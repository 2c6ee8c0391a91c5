#include "base/text_file.hh"

#include "base/error.hh"
#include "base/input_file.hh"
#include "base/text.hh"

#include <algorithm>
#include <cerrno>
#include <iconv.h>

namespace nearslice {
namespace {

/// Checks all of the file, and throws as soon as it is past a limit. Returns its text, and whether
/// that fitted in `keep_bytes`.
std::pair<std::string, bool> scan(InputFile &file, const TextKind &kind, size_t keep_bytes) {
    const auto refuse = [&](const auto &...fault) {
        throw InputError(kind.name, " ", file.name(), " ", fault...,
                         ", which is the limit: check that it is the right file");
    };
    size_t bytes = 0;
    size_t feeds = 0;
    size_t returns = 0;
    size_t line_bytes = 0;
    std::string text;
    std::vector<char> block(64 << 10);
    while (const size_t got = file.read(block.data(), block.size())) {
        size_t max_line_bytes = 0;
        for (const char c : std::string_view(block.data(), got)) {
            feeds += c == '\n';
            returns += c == '\r';
            line_bytes = c == '\n' || c == '\r' ? 0 : line_bytes + 1;
            max_line_bytes = std::max(max_line_bytes, line_bytes);
        }
        if ((bytes += got) > kind.max_bytes)
            refuse("is over ", format_bytes(kind.max_bytes));
        if (std::max(feeds, returns) > kind.max_lines)
            refuse("has over ", kind.max_lines, " lines");
        if (max_line_bytes > kind.max_line_bytes)
            refuse("has a line of over ", format_bytes(kind.max_line_bytes));
        if (bytes <= keep_bytes)
            text.append(block.data(), got);
    }
    if (file.cut_short())
        throw InputError(kind.name, " ", file.name(), " is cut short: copy it again");
    return {std::move(text), bytes <= keep_bytes};
}

/// A large file is kept only on a second reading, so that refusing one takes little memory.
std::string read_all(const std::string &path, const TextKind &kind) {
    constexpr size_t small_bytes = 16 << 20;
    InputFile file(path, kind.name);
    if (auto [text, whole] = scan(file, kind, file.repeatable() ? small_bytes : SIZE_MAX); whole)
        return std::move(text);
    InputFile again(path, kind.name);
    return scan(again, kind, SIZE_MAX).first;
}

/// Removes a byte-order mark. UTF-16, which Windows shells write, is converted to UTF-8.
std::string to_utf8(std::string text, const std::string &path) {
    if (text.compare(0, 2, "\xfe\xff") != 0 && text.compare(0, 2, "\xff\xfe") != 0)
        return std::move(text.erase(0, text.compare(0, 3, "\xef\xbb\xbf") == 0 ? 3 : 0));
    std::string converted(text.size() / 2 * 3, '\0');
    char *in = text.data();
    char *out = converted.data();
    size_t in_bytes = text.size();
    size_t out_bytes = converted.size();
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    const bool failed =
        iconv(converter, &in, &in_bytes, &out, &out_bytes) == SIZE_MAX && errno != EINVAL;
    iconv_close(converter);
    if (failed)
        throw InputError("cannot decode ", path, " from UTF-16: save it as UTF-8");
    return converted.substr(0, converted.size() - out_bytes);
}

} // namespace

std::string read_text(const std::string &path, const TextKind &kind) {
    return to_utf8(read_all(path, kind), path);
}

void for_each_line(const std::string &path, const TextKind &kind,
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
