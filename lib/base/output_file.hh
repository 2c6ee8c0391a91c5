// A file that is written whole or not at all, and never over an input.
#pragma once

#include <cstdio>
#include <string>
#include <vector>

namespace nearslice {

/// Returns whether both paths lead to one regular file, by any name or link, or would once it is
/// made.
bool is_same_file(const std::string &first, const std::string &second);

/// Throws InputError if writing `output` would destroy one of `inputs`. A "-" is standard output
/// or standard input, either of which the shell may have joined to a file. Empty paths are ignored.
void refuse_to_overwrite(const std::string &output, const std::vector<std::string> &inputs);

/// A regular file is written as a draft beside its path, and takes its name only when finish()
/// succeeds. It keeps the permissions of the file that it replaces.
class OutputFile {
public:
    /// `path` may be "-", for standard output.
    explicit OutputFile(const std::string &path);
    ~OutputFile();
    OutputFile(const OutputFile &) = delete;
    OutputFile &operator=(const OutputFile &) = delete;

    /// This never throws: finish() reports a failed write.
    void write(const void *data, size_t bytes);

    /// Throws if any write has failed. It lets a caller check several files before naming one.
    void flush();

    void finish();

private:
    int open_output();
    void throw_if_failed() const;

    std::string _path;
    std::string _draft; ///< empty for a pipe or a device, which is written directly
    FILE *_file = nullptr;
    int _error = 0;
};

/// Writes `text` as an OutputFile.
void write_file(const std::string &path, const std::string &text);

} // namespace nearslice
