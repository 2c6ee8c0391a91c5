// Text files as people save them, within limits that keep a wrong file from filling the memory.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace nearslice {

/// A kind of text file, with limits that are well above real use. docs/formats.md lists them.
struct TextKind {
    const char *name; ///< for messages: "routes file"
    size_t max_bytes; ///< after any decompression
    size_t max_line_bytes = max_bytes;
    size_t max_lines = max_bytes;
};

/// Returns all of a plain or compressed file as UTF-8, without its byte-order mark. Throws
/// InputError if the file is past a limit of its kind.
std::string read_text(const std::string &path, const TextKind &kind);

/// Calls `take` with each line of such a file, whatever its line ends. An InputError from `take`
/// gains the file's name and the line's number.
void for_each_line(const std::string &path, const TextKind &kind,
                   const std::function<void(std::string_view)> &take);

} // namespace nearslice
