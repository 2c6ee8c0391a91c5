// Loads one pass over a capture into blocks of memory that are ready to send. Each frame gets room
// for a stamp, a shard and its position in the schedule.
#pragma once

#include "base/cpu.hh"
#include "base/json.hh"
#include "base/pages.hh"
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
};
static_assert(sizeof(StoredFrame) == 14);

struct Block {
    static constexpr size_t bytes = huge_page_bytes;

    Pages memory{bytes};          ///< a line beyond any frame's start may be read
    std::vector<uint32_t> starts; ///< where each shard's frames start, and where the last's end
    uint64_t position = 0;        ///< from the start of the pass
    uint64_t pass_length = 0; ///< in the last block of a pass, where the next pass starts; else 0

    const StoredFrame *begin(unsigned shard) const {
        return reinterpret_cast<const StoredFrame *>(memory.region().base + starts[shard]);
    }
    const StoredFrame *end(unsigned shard) const { return begin(shard + 1); }
};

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
    std::vector<std::string> warnings;
};

class BlockLoader {
public:
    /// Throws InputError if the file is unreadable or has nothing to replay.
    BlockLoader(const std::string &path, const ReplayPlan &plan);

    /// Fills the next block. The pass has ended if the block has a `pass_length`. On damage it
    /// gives the frames before that, and the next call throws InputError.
    void fill(Block &block);

    TraceTotals totals() const;
    const InputFile &file() const { return _frames.reader().file(); }

private:
    uint64_t position(uint64_t time_ns) const;
    size_t stage(uint64_t position);

    Rate _rate;
    bool _keep_checksums;
    bool _repeats;
    Normaliser _frames;
    TraceFrame _next{};
    bool _more;
    std::exception_ptr _damage;
    FlowIdentifier _flow_ids;
    TraceTotals _totals;
    std::vector<std::vector<uint8_t>> _staged; ///< by shard
};

Json summary(const TraceTotals &totals);

} // namespace nearslice
