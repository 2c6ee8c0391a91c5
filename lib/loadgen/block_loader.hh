// Loads one pass over a capture into blocks of memory that are ready to send. Each frame gets room
// for a stamp, a shard, its position in the schedule and, in a two-way replay, its role.
#pragma once

#include "base/cpu.hh"
#include "base/json.hh"
#include "base/pages.hh"
#include "loadgen/connections.hh"
#include "loadgen/flow_census.hh"
#include "loadgen/plan.hh"
#include "trace/flows.hh"

#include <cstdint>
#include <exception>
#include <vector>

namespace nearslice {

/// The header of a frame in a block. The frame's bytes follow it, and then the next frame.
struct [[gnu::packed, gnu::may_alias]] StoredFrame {
    static constexpr unsigned position_bits = 48;

    /// When the frame is due, from the start of its block: in packets, bytes or nanoseconds of the
    /// capture, as the rate needs. Frames of all shards count, so that together they keep one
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

    /// Copies the stored bytes, and zeros up to the end of the first line. Returns how many in all.
    [[gnu::always_inline]] unsigned copy_stored(uint8_t * buffer) const {
        const unsigned count = stored_bytes;
        if (count > line_bytes) {
            std::memcpy(buffer, data(), count);
            return count;
        }
        using Bytes = int8_t __attribute__((vector_size(16)));
        constexpr Bytes offsets = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
        const Bytes end = Bytes{} + static_cast<int8_t>(count);
        for (int8_t at = 0; at < int8_t{line_bytes}; at += sizeof(Bytes))
            store(buffer + at, load<Bytes>(data() + at) & (offsets + at < end));
        return line_bytes;
    }

    /// Copies the whole frame of a one-way replay, to a buffer of at least a line.
    [[gnu::always_inline]] void copy_to(uint8_t * buffer) const {
        const unsigned whole = bytes;
        if (const unsigned copied = copy_stored(buffer); copied < whole)
            std::memset(buffer + copied, 0, whole - copied);
    }

    /// In a two-way replay, and only there, the stored bytes end with the frame's role.
    unsigned bytes_before_role() const {
        return stored_bytes - sizeof(Role);
    }
    Role role() const {
        return load<Role>(data() + bytes_before_role());
    }
};
static_assert(sizeof(StoredFrame) == 14);

struct Block {
    static constexpr size_t bytes = huge_page_bytes;

    Pages memory{bytes}; ///< a line beyond any frame's start may be read
    std::vector<std::pair<uint32_t, uint32_t>> spans; ///< where each shard's frames start and end
    uint64_t position = 0;                            ///< from the start of the pass
    uint64_t pass_length = 0; ///< in the last block of a pass, where the next pass starts; else 0

    const StoredFrame *begin(unsigned shard) const { return frame_at(spans[shard].first); }
    const StoredFrame *end(unsigned shard) const { return frame_at(spans[shard].second); }

    /// Forgets the bytes of a shard's frames that have `least_bytes` stored, and closes the gaps.
    void drop_stored_bytes(unsigned shard, unsigned least_bytes);

private:
    StoredFrame *frame_at(uint32_t offset) const {
        return reinterpret_cast<StoredFrame *>(memory.region().base + offset);
    }
};

/// What a schedule counts.
enum class Measure { packets, bytes, wire_bytes, capture_ns };

/// Returns what frames are positioned by, when they are loaded for `rate`.
Measure spacing_for(const Rate &rate);

/// Totals of the frames read so far.
struct TraceTotals {
    NormaliserCounts counts;
    uint64_t frames = 0;
    uint64_t bytes = 0;
    uint64_t wire_bytes = 0;  ///< with padding, FCS, preamble and gap
    uint64_t grown = 0;       ///< lengthened to hold a stamp
    uint64_t unstampable = 0; ///< replayed without a stamp
    uint64_t synthetic = 0;
    unsigned max_bytes = 0;
    uint64_t pass_length = 0; ///< in the unit of StoredFrame::position; 0 until the capture ends
    uint64_t connections = 0; ///< of a two-way replay
    std::optional<FlowCensus::Counts> flows; ///< of one pass, in a survey
    std::vector<std::string> warnings;
};

class BlockLoader {
public:
    /// A survey counts the flows, in bounded memory, and its blocks are not for sending.
    enum class Purpose { replay, survey };

    /// Throws InputError if the capture is unreadable or has nothing to replay.
    BlockLoader(const CaptureFiles &files, const ReplayPlan &plan,
                Purpose purpose = Purpose::replay);

    /// Fills the next block. The pass has ended if the block has a `pass_length`. On damage it
    /// gives the frames before that, and the next call throws InputError.
    void fill(Block &block);

    TraceTotals totals() const;

private:
    const std::string &name() const { return _frames.reader().files().name(); }
    uint64_t position(uint64_t time_ns) const;
    size_t stage(uint64_t position);
    Role note_flow(const uint8_t *frame, unsigned bytes);

    Measure _spacing;
    bool _keep_checksums;
    bool _repeats;
    Normaliser _frames;
    TraceFrame _next{};
    bool _more;
    std::exception_ptr _damage;
    FlowIdentifier _flow_ids;
    Networks _inside;
    bool _inside_seen = false;
    std::optional<Connections> _connections;
    std::optional<FlowCensus> _census;
    TraceTotals _totals;
    std::vector<std::vector<uint8_t>> _staged; ///< by shard
};

Json summary(const TraceTotals &totals);

} // namespace nearslice
