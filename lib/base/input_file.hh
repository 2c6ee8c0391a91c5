// Sequential input from a plain or gzip-compressed file, told apart by content.
#pragma once

#include <cstddef>
#include <string>

struct gzFile_s;

namespace nearslice {

class InputFile {
public:
    /// `kind` says in messages what the file was meant to be: "trace", "routes file".
    InputFile(const std::string &path, const char *kind);
    ~InputFile();
    InputFile(const InputFile &) = delete;
    InputFile &operator=(const InputFile &) = delete;

    /// Reads `bytes`, or fewer at the end of the file. Throws InputError if it cannot be read.
    size_t read(void *buffer, size_t bytes);

    /// Whether the file ended in the middle of a compressed stream.
    bool cut_short() const { return _cut_short; }

    const std::string &path() const { return _path; }

private:
    std::string _path;
    const char *_kind;
    gzFile_s *_file;
    bool _cut_short = false;
};

} // namespace nearslice
