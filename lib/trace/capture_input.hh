// A window on the bytes of a capture file, through which the formats read their fields.
#pragma once

#include "base/input_file.hh"
#include "net/headers.hh"

#include <cstdint>
#include <vector>

namespace nearslice {

class CaptureInput {
public:
    CaptureInput(const std::string &path, const InputLimits &limits)
        : _file(path, "trace", limits) {}

    /// Widens the window to `bytes`, which may move it in memory. Returns false if the file ends
    /// first.
    bool has(size_t bytes) { return bytes <= _end - _start || widen(bytes); }

    /// Starts the window `bytes` further on. They stay in memory until it is next widened.
    void advance(size_t bytes) { _start += bytes; }

    const uint8_t *at(size_t offset) const { return _buffer.data() + _start + offset; }

    /// Says whether the file's byte order differs from the host's.
    void set_swapped(bool swapped) { _swapped = swapped; }

    /// Returns a field of the window in the host's byte order.
    template <typename Word>
    Word field(size_t offset) const {
        const auto value = load<Word>(at(offset));
        return _swapped ? __builtin_bswap64(value) >> (64 - 8 * sizeof value) : value;
    }
    uint16_t u16(size_t offset) const { return field<uint16_t>(offset); }
    uint32_t u32(size_t offset) const { return field<uint32_t>(offset); }

    const InputFile &file() const { return _file; }

private:
    bool widen(size_t bytes) {
        if (_start < _end)
            std::memmove(_buffer.data(), at(0), _end - _start);
        _end -= _start;
        _start = 0;
        if (_buffer.size() < bytes)
            _buffer.resize(bytes);
        _end += _file.read(_buffer.data() + _end, bytes - _end);
        return _end == bytes;
    }

    InputFile _file;
    std::vector<uint8_t> _buffer;
    size_t _start = 0;
    size_t _end = 0;
    bool _swapped = false;
};

} // namespace nearslice
