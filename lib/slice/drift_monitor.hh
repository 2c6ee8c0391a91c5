// Measures the calling core's slice order again and again, in steps short enough for an idle poll.
#pragma once

#include "base/statistics.hh"
#include "slice/slice_map.hh"

#include <array>

namespace nearslice {

/// The monitor only reads, so it can time memory that is in use, and needs none of its own.
///
/// A column is the same line of many pages, which overflows that line's L2 sets and disturbs no
/// others. A round fetches the lines, and then visits each column three times, so that a
/// neighbour's burst of work cannot single one out. A visit goes three times along the column, and
/// times the last lap.
class DriftMonitor {
public:
    /// Returns the size of the memory that a monitor reads a few lines of.
    static size_t span_bytes();

    /// `map` must know the span_bytes() from `base`, as `cpu` sees them.
    DriftMonitor(const SliceMap &map, unsigned cpu, const char *base);

    /// Takes a few hundred nanoseconds. Returns true when it completes a round.
    bool step();

    /// Returns the latency of each slice in the last whole round.
    const std::vector<double> &latencies() const { return _latencies; }

private:
    /// Some lines of one slice and one column.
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
    std::vector<std::vector<uint64_t>> _timed; ///< this round's walks, by slice
    std::vector<double> _latencies;
};

} // namespace nearslice
