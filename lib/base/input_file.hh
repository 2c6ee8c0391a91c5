// Sequential input from a file or standard input, which may be compressed with gzip, zstd, xz,
// bzip2 or lz4. The format is recognised by content.
#pragma once

#include "base/decoder.hh"
#include "base/descriptor.hh"

#include <atomic>
#include <cstring>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct archive;

namespace nearslice {

struct InputLimits {
    /// The most that a compressed file may expand to. With 0, that is 512 MiB or 500 times what has
    /// been read of it, whichever is more: no limit for real data, and a quick end for a bomb.
    uint64_t decompressed_bytes = 0;

    /// Once this is set, reading throws Interrupted, even while it waits for a pipe.
    const std::atomic<bool> *stop = nullptr;
};

class InputFile {
public:
    /// `path` may be "-". `kind` says in messages what the file was meant to be: "trace".
    InputFile(const std::string &path, const char *kind, const InputLimits &limits = {});

    InputFile(const InputFile &) = delete;
    InputFile &operator=(const InputFile &) = delete;

    /// Reads `bytes`, or fewer at the end of the file. Throws InputError if it cannot be read.
    size_t read(void *buffer, size_t bytes) {
        if (bytes > _ready.size() || bytes == 0)
            return read_across_buffers(static_cast<char *>(buffer), bytes);
        std::memcpy(buffer, _ready.data(), bytes);
        _ready.remove_prefix(bytes);
        return bytes;
    }

    /// Returns whether the file ended in the middle of a compressed stream.
    bool cut_short() const { return _cut_short; }

    /// Returns whether opening it again gives the same bytes: a pipe does not.
    bool repeatable() const { return _repeatable; }

    /// Returns how much of the file has been read, if its size is known.
    std::optional<double> fraction_read() const;

    /// Returns the path, or "standard input".
    const std::string &name() const { return _name; }

private:
    size_t read_across_buffers(char *buffer, size_t bytes);
    bool read_stored();
    bool refill();
    std::string_view next_from_decoder();
    void open_archive();
    std::string_view next_from_archive();
    void end_archive(int status);

    std::string _name;
    const char *_kind;
    InputLimits _limits;
    Descriptor _file;
    bool _repeatable = false;
    uint64_t _file_bytes = 0; ///< 0 if unknown
    uint64_t _stored_bytes = 0;
    uint64_t _decoded_bytes = 0;
    bool _ended = false;
    bool _cut_short = false;

    std::vector<char> _stored_buffer;
    std::vector<char> _decoded_buffer;
    std::string_view _stored; ///< read from the file, and not yet decoded
    std::string_view _ready;  ///< not yet given to the caller

    // libarchive reads all files that none of our decoders takes.
    Decoder _decoder;
    std::shared_ptr<archive> _archive;
    std::exception_ptr _read_error; ///< waits here while libarchive's C code returns
};

} // namespace nearslice
