// A stretch of a trace as it lies in memory, ready to send.
#pragma once

#include "base/cpu.hh"
#include "base/pages.hh"

#include <cstdint>
#include <vector>

namespace nearslice {

/// Its bytes follow it, and then the next frame.
struct [[gnu::packed, gnu::may_alias]] StoredFrame {
    static constexpr unsigned position_bits = 48;

    /// When it is due, from the start of its block: in packets, bytes or nanoseconds of the
    /// capture, as the rate needs. Frames of all shares count, so that together they keep one
    /// schedule.
    uint64_t position : position_bits;
    uint64_t replaced_sum : 16;
    uint16_t stored_bytes;
    uint16_t bytes;    ///< those beyond the stored ones are zeros
    uint16_t stamp_at; ///< 0: it takes no stamp

    const uint8_t *data() const {
        return reinterpret_cast<const uint8_t *>(this + 1);
    }
    const StoredFrame *next() const {
        return reinterpret_cast<const StoredFrame *>(data() + stored_bytes);
    }
};
static_assert(sizeof(StoredFrame) == 14);

struct Block {
    static constexpr size_t bytes = huge_page_bytes;

    Pages memory{bytes};          ///< a line beyond any frame's start may be read
    std::vector<uint32_t> starts; ///< where each share's frames start, and where the last's end
    uint64_t position = 0;        ///< from the start of the pass
    uint64_t pass_length = 0; ///< in the last block of a pass, where the next pass starts; else 0

    const StoredFrame *begin(unsigned share) const {
        return reinterpret_cast<const StoredFrame *>(memory.region().base + starts[share]);
    }
    const StoredFrame *end(unsigned share) const { return begin(share + 1); }
};

} // namespace nearslice
