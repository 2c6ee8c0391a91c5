#include "slice/drift_monitor.hh"

#include "base/clock.hh"

#include <algorithm>
#include <numeric>

namespace nearslice {
namespace {

constexpr size_t laps_per_visit = 3;
constexpr size_t visits = 3;

} // namespace

size_t DriftMonitor::span_bytes() {
    return round_up(6 * l2_bytes(), page_bytes);
}

DriftMonitor::DriftMonitor(const SliceMap &map, unsigned cpu, const char *base)
    : _base(base), _timed(map.slices()), _latencies(map.slices()) {
    Random random(1);
    std::vector<uint16_t> column_starts = {0};
    for (unsigned column = 0; column < map.slices(); ++column) {
        // Never line 0, whose sets page-aligned structures crowd.
        add_column(map, cpu, (map.slices() + column) % lines_per_page, random);
        column_starts.push_back(_segments.size());
    }

    for (uint16_t segment = 0; segment < column_starts.back(); ++segment) {
        _round.push_back({segment, Step::fetch}); // a walk through DRAM would make a long step
        _timed[_segments[segment].slice].resize(_timed[_segments[segment].slice].size() + visits);
    }
    for (std::vector<uint64_t> &segments : _timed)
        segments.clear(); // they keep their room, so steps never allocate
    for (size_t visit = 0; visit < visits * map.slices(); ++visit)
        for (size_t lap = 1, column = visit % map.slices(); lap <= laps_per_visit; ++lap)
            for (uint16_t segment = column_starts[column]; segment < column_starts[column + 1];
                 ++segment)
                _round.push_back({segment, lap == laps_per_visit ? Step::time : Step::walk});
}

void DriftMonitor::add_column(const SliceMap &map, unsigned cpu, size_t line, Random &random) {
    std::vector<uint32_t> offsets;
    for (size_t at = line * line_bytes; at < span_bytes(); at += page_bytes)
        offsets.push_back(at);
    random.shuffle(offsets);
    std::vector<Segment> open(map.slices());
    std::vector<size_t> lengths(map.slices());
    for (const uint32_t offset : offsets) {
        const unsigned slice = map.slice_of(cpu, _base + offset);
        Segment &segment = open.at(slice);
        segment.slice = slice;
        segment.offsets[lengths[slice]++ % segment.offsets.size()] = offset;
        if (lengths[slice] % segment.offsets.size() == 0)
            _segments.push_back(segment);
    }
}

/// Times a walk along a segment. Each address depends on the last load, whatever that read.
uint64_t DriftMonitor::walk(const Segment &segment) const {
    const std::array<uint32_t, 16> offsets = segment.offsets; // into L1 before the clock starts
    uint64_t zero = 0;
    const uint64_t start = fenced_cycles();
    for (const uint32_t offset : offsets) {
        zero = *reinterpret_cast<const volatile uint64_t *>(_base + offset + zero);
        asm("and $0, %0" : "+r"(zero));
    }
    return fenced_cycles() - start;
}

bool DriftMonitor::step() {
    const Step step = _round[_next++];
    const Segment &segment = _segments[step.segment];
    if (step.kind == Step::fetch)
        for (const uint32_t offset : segment.offsets)
            __builtin_prefetch(_base + offset);
    else if (const uint64_t cycles = walk(segment); step.kind == Step::time)
        _timed[segment.slice].push_back(cycles);
    if (_next < _round.size())
        return false;
    conclude();
    return true;
}

void DriftMonitor::conclude() {
    double slowest = 0;
    for (size_t slice = 0; slice < _latencies.size(); ++slice) {
        // The slower half holds the walks that met an interrupt or a line that had left the cache.
        std::vector<uint64_t> &segments = _timed[slice];
        const size_t kept = segments.size() / 2;
        std::nth_element(segments.begin(), segments.begin() + kept, segments.end());
        _latencies[slice] =
            std::accumulate(segments.begin(), segments.begin() + kept, 0.0) /
            static_cast<double>(std::max<size_t>(kept, 1) * Segment{}.offsets.size());
        slowest = std::max(slowest, _latencies[slice]);
        segments.clear();
    }
    std::replace(_latencies.begin(), _latencies.end(), 0.0, slowest); // a band with too few lines
    _next = 0;
}

} // namespace nearslice
