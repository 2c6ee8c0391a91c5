// One pass over a capture: gives each frame room for a stamp, a share and its place in the
// schedule.
#pragma once

#include "base/json.hh"
#include "loadgen/block.hh"
#include "loadgen/plan.hh"
#include "trace/flows.hh"

#include <exception>

namespace nearslice {

/// Of the frames read so far.
struct TraceFacts {
    NormalCounts counts;
    uint64_t frames = 0;
    uint64_t bytes = 0;
    uint64_t wire_bytes = 0;  ///< with padding, FCS, preamble and gap
    uint64_t grown = 0;       ///< lengthened to hold a stamp
    uint64_t unstampable = 0; ///< replayed without a stamp
    uint64_t synthetic = 0;
    unsigned longest_bytes = 0;
    uint64_t pass_length = 0; ///< in the unit of StoredFrame::position; 0 until the capture ends
    std::vector<std::string> warnings;
};

class BlockFiller {
public:
    /// Throws InputError if the file is unreadable or has nothing to replay.
    BlockFiller(const std::string &path, const ReplayPlan &plan);

    /// The pass has ended if the block has a `pass_length`. On damage it gives the frames before
    /// that, and the next call throws InputError.
    void fill(Block &block);

    TraceFacts facts() const;
    const InputFile &file() const { return _frames.reader().file(); }

private:
    uint64_t position(uint64_t time_ns) const;
    size_t stage(uint64_t position);

    Rate _rate;
    bool _keep_checksums;
    bool _repeats;
    Normaliser _frames;
    NormalFrame _next{};
    bool _more;
    std::exception_ptr _damage;
    FlowNamer _namer;
    TraceFacts _facts;
    std::vector<std::vector<uint8_t>> _staged; ///< by share
};

Json summary(const TraceFacts &facts);

} // namespace nearslice
