#include "base/text_file.hh"

#include "base/error.hh"
#include "base/input_file.hh"
#include "base/text.hh"

#include <algorithm>
#include <cerrno>
#include <iconv.h>

namespace nearslice {
namespace {

/// Follows a file through its blocks, and throws as soon as it is past a limit.
class LimitCheck {
public:
    LimitCheck(const std::string &name, const TextKind &kind) : _name(name), _kind(kind) {}

    void add(std::string_view block) {
        if ((_bytes += block.size()) > _kind.max_bytes)
            refuse(concat("is over ", format_bytes(_kind.max_bytes)));
        _feeds += std::count(block.begin(), block.end(), '\n');
        _returns += std::count(block.begin(), block.end(), '\r');
        if (std::max(_feeds, _returns) > _kind.max_lines)
            refuse(concat("has over ", _kind.max_lines, " lines"));
        // A piece is no longer than the limit, so only a line that leaves one can be too long.
        for (size_t at = 0; at < block.size(); at += _kind.max_line_bytes) {
            const std::string_view piece = block.substr(at, _kind.max_line_bytes);
            const auto ends_line = [](char c) { return c == '\n' || c == '\r'; };
            _line_bytes += std::find_if(piece.begin(), piece.end(), ends_line) - piece.begin();
            if (_line_bytes > _kind.max_line_bytes)
                refuse(concat("has a line of over ", format_bytes(_kind.max_line_bytes)));
            if (const auto last = std::find_if(piece.rbegin(), piece.rend(), ends_line);
                last != piece.rend())
                _line_bytes = last - piece.rbegin();
        }
    }

private:
    [[noreturn]] void refuse(const std::string &fault) const {
        throw InputError(_kind.name, " ", _name, " ", fault,
                         ", which is the limit: check that it is the right file");
    }

    const std::string &_name;
    const TextKind &_kind;
    size_t _bytes = 0;
    size_t _feeds = 0;
    size_t _returns = 0;
    size_t _line_bytes = 0;
};

/// Checks all of the file. Returns its text, and whether that fitted in `keep_bytes`.
std::pair<std::string, bool> scan(InputFile &file, const TextKind &kind, size_t keep_bytes) {
    LimitCheck limits(file.name(), kind);
    std::string text;
    bool whole = true;
    std::vector<char> block(64 << 10);
    while (const size_t got = file.read(block.data(), block.size())) {
        limits.add({block.data(), got});
        if ((whole = whole && text.size() + got <= keep_bytes))
            text.append(block.data(), got);
    }
    if (file.cut_short())
        throw InputError(kind.name, " ", file.name(), " is cut short: copy it again");
    return {std::move(text), whole};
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
