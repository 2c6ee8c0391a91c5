// The Internet checksum (RFC 1071), on words as they lie in memory: it needs no byte swaps.
#pragma once

#include "net/headers.hh"

#include <cstddef>

namespace nearslice {

/// Reduces a sum to 16 bits, carries added back in.
inline uint16_t fold(uint64_t sum) {
    uint32_t low = 0;
    const bool carry =
        __builtin_add_overflow(static_cast<uint32_t>(sum), static_cast<uint32_t>(sum >> 32), &low);
    low += carry;
    return static_cast<uint16_t>((low + (low << 16 | low >> 16)) >> 16);
}

/// An unfolded one's-complement sum; several may be added before folding.
inline uint64_t sum_words(const void *data, size_t bytes) {
    const auto *at = static_cast<const uint8_t *>(data);
    uint64_t sum = 0;
    for (; bytes >= 4; at += 4, bytes -= 4)
        sum += load<uint32_t>(at);
    uint32_t tail = 0;
    std::memcpy(&tail, at, bytes);
    return sum + tail;
}

/// What replacing a 16- or 32-bit field adds to a sum.
template <typename Field>
uint64_t change(Field from, Field to) {
    return uint64_t{static_cast<Field>(~from)} + to;
}

/// A checksum after `changes` to the data under it (RFC 1624, equation 3).
inline uint16_t updated(uint16_t checksum, uint64_t changes) {
    return static_cast<uint16_t>(~fold(static_cast<uint16_t>(~checksum) + changes));
}

} // namespace nearslice
