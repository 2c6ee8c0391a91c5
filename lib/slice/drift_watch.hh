// Measures the calling core's slice order again and again, in steps short enough for an idle poll.
#pragma once

#include "slice/chase.hh"

#include <cstdint>

namespace nearslice {

/// For maps with a period. Each slice has a chase over one line of many pages, which overflows that
/// line's L2 sets and disturbs no others. A round fetches the lines, and then visits each slice
/// three times, so that a neighbour's burst of work cannot single one out. A visit goes three times
/// round the chase, and times the last lap.
class DriftWatch {
public:
    explicit DriftWatch(unsigned slices);

    /// Takes a few hundred nanoseconds. Returns true when it completes a round.
    bool step();

    /// Of each slice, in the last whole round.
    const std::vector<double> &latencies() const { return _latencies; }

private:
    size_t line_of(size_t slice) const;
    void conclude();

    Pages _pages;
    size_t _steps_per_lap;
    std::vector<Chase> _chases;
    std::vector<std::vector<uint64_t>> _timed; ///< this round's timed steps, by slice
    std::vector<double> _latencies;
    size_t _fetched_pages = 0;
    size_t _step = 0;
};

} // namespace nearslice
