// Measures the calling core's slice order again and again, in steps short enough for an idle poll.
#pragma once

#include "base/statistics.hh"
#include "slice/slice_map.hh"

#include <array>

namespace nearslice {

/// It only reads, so it can time memory that is in use, and needs none of its own.
///
/// A lane is one line of many pages, which overflows that line's L2 sets and disturbs no others. A
/// round fetches the lines, and then visits each lane three times, so that a neighbour's burst of
/// work cannot single one out. A visit goes three times along the lane, and times the last lap.
class DriftMonitor {
public:
    /// The memory that a watch reads a few lines of.
    static size_t span_bytes();

    /// `map` must know the span_bytes() from `base`, as `cpu` sees them.
    DriftMonitor(const SliceMap &map, unsigned cpu, const char *base);

    /// Takes a few hundred nanoseconds. Returns true when it completes a round.
    bool step();

    /// Of each slice, in the last whole round.
    const std::vector<double> &latencies() const { return _latencies; }

private:
    /// Lines of one slice and one lane.
    struct Segment {
        std::array<uint32_t, 16> offsets;
        unsigned slice;
    };

    struct Step {
        enum Kind : uint8_t { fetch, walk, time };
        uint16_t segment;
        Kind kind;
    };

    void add_column(const SliceMap &map, unsigned cpu, size_t line, Random &random);
    uint64_t walk(const Segment &segment) const;
    void conclude();

    const char *_base;
    std::vector<Segment> _segments;
    std::vector<Step> _round;
    size_t _next = 0;
    std::vector<std::vector<uint64_t>> _timed; ///< this round's legs, by slice
    std::vector<double> _latencies;
};

} // namespace nearslice
