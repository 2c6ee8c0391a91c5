#include "slice/drift_monitor.hh"

#include "base/clock.hh"

#include <algorithm>
#include <numeric>

namespace nearslice {
namespace {

constexpr size_t laps_per_visit = 3;
constexpr size_t visits = 3;

} // namespace

size_t DriftWatch::span_bytes() {
    return round_up(6 * l2_bytes(), page_bytes);
}

DriftWatch::DriftWatch(const SliceMap &map, unsigned cpu, const char *base)
    : _base(base), _timed(map.slices()), _latencies(map.slices()) {
    Random random(1);
    std::vector<uint16_t> lane_starts = {0};
    for (unsigned lane = 0; lane < map.slices(); ++lane) {
        // Never line 0, whose sets page-aligned structures crowd.
        add_lane(map, cpu, (map.slices() + lane) % lines_per_page, random);
        lane_starts.push_back(_legs.size());
    }

    for (uint16_t leg = 0; leg < lane_starts.back(); ++leg) {
        _round.push_back({leg, Step::fetch}); // a walk through DRAM would make a long step
        _timed[_legs[leg].slice].resize(_timed[_legs[leg].slice].size() + visits);
    }
    for (std::vector<uint64_t> &legs : _timed)
        legs.clear(); // they keep their room, so steps never allocate
    for (size_t visit = 0; visit < visits * map.slices(); ++visit)
        for (size_t lap = 1, lane = visit % map.slices(); lap <= laps_per_visit; ++lap)
            for (uint16_t leg = lane_starts[lane]; leg < lane_starts[lane + 1]; ++leg)
                _round.push_back({leg, lap == laps_per_visit ? Step::time : Step::walk});
}

void DriftWatch::add_lane(const SliceMap &map, unsigned cpu, size_t line, Random &random) {
    std::vector<uint32_t> offsets;
    for (size_t at = line * line_bytes; at < span_bytes(); at += page_bytes)
        offsets.push_back(at);
    random.shuffle(offsets);
    std::vector<Leg> open(map.slices());
    std::vector<size_t> lengths(map.slices());
    for (const uint32_t offset : offsets) {
        const unsigned slice = map.slice_of(cpu, _base + offset);
        Leg &leg = open.at(slice);
        leg.slice = slice;
        leg.offsets[lengths[slice]++ % leg.offsets.size()] = offset;
        if (lengths[slice] % leg.offsets.size() == 0)
            _legs.push_back(leg);
    }
}

/// Each address depends on the last load, whatever that read.
uint64_t DriftWatch::walk(const Leg &leg) const {
    const std::array<uint32_t, 16> offsets = leg.offsets; // into L1 before the clock starts
    uint64_t zero = 0;
    const uint64_t start = fenced_cycles();
    for (const uint32_t offset : offsets) {
        zero = *reinterpret_cast<const volatile uint64_t *>(_base + offset + zero);
        asm("and $0, %0" : "+r"(zero));
    }
    return fenced_cycles() - start;
}

bool DriftWatch::step() {
    const Step step = _round[_next++];
    const Leg &leg = _legs[step.leg];
    if (step.kind == Step::fetch)
        for (const uint32_t offset : leg.offsets)
            __builtin_prefetch(_base + offset);
    else if (const uint64_t cycles = walk(leg); step.kind == Step::time)
        _timed[leg.slice].push_back(cycles);
    if (_next < _round.size())
        return false;
    conclude();
    return true;
}

void DriftWatch::conclude() {
    double slowest = 0;
    for (size_t slice = 0; slice < _latencies.size(); ++slice) {
        // The slower half holds the legs that met an interrupt or a line that had left the cache.
        std::vector<uint64_t> &legs = _timed[slice];
        const size_t kept = legs.size() / 2;
        std::nth_element(legs.begin(), legs.begin() + kept, legs.end());
        _latencies[slice] = std::accumulate(legs.begin(), legs.begin() + kept, 0.0) /
                            static_cast<double>(std::max<size_t>(kept, 1) * Leg{}.offsets.size());
        slowest = std::max(slowest, _latencies[slice]);
        legs.clear();
    }
    std::replace(_latencies.begin(), _latencies.end(), 0.0, slowest); // a band with too few lines
    _next = 0;
}

} // namespace nearslice
