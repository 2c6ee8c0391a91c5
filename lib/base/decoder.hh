// gzip, zstd and xz behind one interface.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace nearslice {

struct ByteSpan {
    uint8_t *data;
    size_t bytes;

    void drop(size_t count) {
        data += count;
        bytes -= count;
    }
};

class Decoder {
public:
    /// Enough to tell the formats apart.
    static constexpr size_t magic_bytes = 6;

    /// The most history that a file may ask a decoder to keep.
    static constexpr unsigned most_window_bits = 30;

    /// The decoder for a file that begins with `start`; null if it is not compressed.
    static std::unique_ptr<Decoder> choose(ByteSpan start);

    Decoder() = default;
    Decoder(const Decoder &) = delete;
    Decoder &operator=(const Decoder &) = delete;
    virtual ~Decoder() = default;

    virtual const char *name() const = 0;

    /// Decodes from `in` to `out`, and drops from both what it used. Streams may follow one
    /// another. An empty `in` means that the file has ended. Returns false for invalid data.
    virtual bool decode(ByteSpan &in, ByteSpan &out) = 0;

    /// Whether the data so far ends where a stream does.
    bool whole() const { return _whole; }

protected:
    bool _whole = false;
};

} // namespace nearslice
