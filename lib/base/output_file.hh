// A file that is written whole or not at all.
#pragma once

#include <cstdio>
#include <string>

namespace nearslice {

/// A regular file appears under its name only when finish() succeeds.
class OutputFile {
public:
    /// `path` may be "-", for standard output.
    explicit OutputFile(const std::string &path);
    ~OutputFile();
    OutputFile(const OutputFile &) = delete;
    OutputFile &operator=(const OutputFile &) = delete;

    /// Never throws: finish() reports a failed write.
    void write(const void *data, size_t bytes);

    /// Throws if any write has failed. It lets a caller check several files before naming one.
    void flush();

    void finish();

private:
    void throw_if_failed() const;

    std::string _path;
    std::string _draft; ///< the name while it is being written; `_path` for a pipe or a device
    FILE *_file;
    int _error = 0;
};

} // namespace nearslice
