// The Internet checksum (RFC 1071), on words as they lie in memory: it needs no byte swaps.
#pragma once

#include "net/headers.hh"

#include <cstddef>

namespace nearslice {

/// Reduces a sum to 16 bits, carries added back in.
[[gnu::always_inline]] inline uint16_t fold(uint64_t sum) {
    uint32_t low = 0;
    const bool carry =
        __builtin_add_overflow(static_cast<uint32_t>(sum), static_cast<uint32_t>(sum >> 32), &low);
    low += carry;
    return static_cast<uint16_t>((low + (low << 16 | low >> 16)) >> 16);
}

/// Returns an unfolded one's-complement sum; several may be added before folding.
inline uint64_t sum_words(const void *data, size_t bytes) {
    const auto *at = static_cast<const uint8_t *>(data);
    uint64_t sum = 0;
    for (; bytes >= 4; at += 4, bytes -= 4)
        sum += load<uint32_t>(at);
    uint32_t tail = 0;
    std::memcpy(&tail, at, bytes);
    return sum + tail;
}

/// Returns what replacing a 16- or 32-bit field adds to a sum.
template <typename Field>
uint64_t change(Field from, Field to) {
    return uint64_t{static_cast<Field>(~from)} + to;
}

/// What taking one from the TTL adds to the sum of an IPv4 header.
inline constexpr uint16_t ttl_change = static_cast<uint16_t>(~net16(0x0100));

/// Returns a checksum after a change to the data under it (RFC 1624, equation 4).
inline uint16_t updated_by_folded(uint16_t checksum, uint16_t change) {
    const uint32_t difference = uint32_t{checksum} - change;
    return static_cast<uint16_t>(difference + (difference >> 16));
}

inline uint16_t updated(uint16_t checksum, uint64_t changes) {
    return updated_by_folded(checksum, fold(changes));
}

/// Updates the TCP or UDP checksum at `field`. UDP's zero means "none" and stays, and its computed
/// zero is sent as all ones (RFC 768).
[[gnu::always_inline]] inline void update_transport_checksum(uint8_t *field, uint16_t change,
                                                             bool udp) {
    const auto before = load<uint16_t>(field);
    uint16_t after = updated_by_folded(before, change);
    if (__builtin_expect(uint32_t{before} * after == 0, 0) && udp)
        after = before == 0 ? 0 : 0xffff;
    store(field, after);
}

} // namespace nearslice
