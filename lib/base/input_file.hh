// Sequential input from a file or standard input: plain, gzip, zstd or xz, told apart by content.
#pragma once

#include "base/decoder.hh"

#include <atomic>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

namespace nearslice {

struct InputLimits {
    /// The most that a compressed file may expand to. With 0, that is 1 GiB or 500 times what has
    /// been read of it, whichever is more: no limit for real data, and a quick end for a bomb.
    uint64_t decompressed_bytes = 0;

    /// Once this is set, reading throws Interrupted, even while it waits for a pipe.
    const std::atomic<bool> *stop = nullptr;
};

class InputFile {
public:
    /// `path` may be "-". `kind` says in messages what the file was meant to be: "trace".
    InputFile(const std::string &path, const char *kind, const InputLimits &limits = {});

    /// Reads `bytes`, or fewer at the end of the file. Throws InputError if it cannot be read.
    size_t read(void *buffer, size_t bytes) {
        if (bytes > _ready.bytes || bytes == 0)
            return read_across_buffers(static_cast<uint8_t *>(buffer), bytes);
        std::memcpy(buffer, _ready.data, bytes);
        _ready.drop(bytes);
        return bytes;
    }

    /// Whether the file ended in the middle of a compressed stream.
    bool cut_short() const { return _cut_short; }

    /// Whether opening it again gives the same bytes: a pipe does not.
    bool repeatable() const { return _repeatable; }

    /// How much of the file has been read, if its size is known.
    std::optional<double> fraction_read() const;

    /// The path, or "standard input".
    const std::string &name() const { return _name; }

private:
    struct Descriptor {
        int number;

        explicit Descriptor(int opened) : number(opened) {}
        Descriptor(const Descriptor &) = delete;
        Descriptor &operator=(const Descriptor &) = delete;
        ~Descriptor();
    };

    size_t read_across_buffers(uint8_t *buffer, size_t bytes);
    bool read_stored();
    bool refill();
    void check_expansion() const;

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

    std::unique_ptr<Decoder> _decoder;
    std::vector<uint8_t> _stored_buffer;
    std::vector<uint8_t> _decoded_buffer;
    ByteSpan _stored{}; ///< read from the file, and not yet decoded
    ByteSpan _ready{};  ///< not yet given to the caller
};

} // namespace nearslice
