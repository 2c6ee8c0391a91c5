// Text files as people save them.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace nearslice {

/// All of a plain or compressed file, without its byte-order mark.
std::string read_text(const std::string &path, const char *kind);

/// Calls `take` with each line of a plain or compressed file, whatever its line ends and
/// byte-order mark. An InputError from `take` gains the file's name and the line's number.
void for_each_line(const std::string &path, const char *kind,
                   const std::function<void(std::string_view)> &take);

} // namespace nearslice
