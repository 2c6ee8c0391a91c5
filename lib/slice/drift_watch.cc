#include "slice/drift_watch.hh"

#include "base/cpu.hh"
#include "base/random.hh"

#include <algorithm>
#include <numeric>

namespace nearslice {
namespace {

constexpr size_t lines_per_step = 16;
constexpr size_t laps_per_visit = 3;
constexpr size_t visits = 3;

} // namespace

DriftWatch::DriftWatch(unsigned slices)
    : _pages(round_up(6 * l2_bytes(), page_bytes)),
      _steps_per_lap(_pages.region().bytes / page_bytes / lines_per_step),
      _timed(slices, std::vector<uint64_t>(visits * _steps_per_lap)), _latencies(slices) {
    Random random(1);
    for (unsigned slice = 0; slice < slices; ++slice)
        _chases.emplace_back(same_line_of_each_page(_pages.region(), line_of(slice)), random);
}

/// Never line 0, whose sets page-aligned structures crowd.
size_t DriftWatch::line_of(size_t slice) const {
    return (_latencies.size() + slice) % lines_per_page;
}

bool DriftWatch::step() {
    const size_t slices = _latencies.size();
    const Region region = _pages.region();
    if (_fetched_pages * page_bytes < region.bytes) { // a chase from DRAM would make a long step
        for (size_t slice = 0; slice < slices; ++slice)
            __builtin_prefetch(region.base + _fetched_pages * page_bytes +
                               line_of(slice) * line_bytes);
        ++_fetched_pages;
        return false;
    }

    const size_t visit = _step / (laps_per_visit * _steps_per_lap);
    const size_t slice = visit % slices;
    _timed[slice][visit / slices * _steps_per_lap + _step % _steps_per_lap] =
        _chases[slice].advance(lines_per_step); // each lap overwrites the one before
    if (++_step < visits * slices * laps_per_visit * _steps_per_lap)
        return false;
    conclude();
    return true;
}

void DriftWatch::conclude() {
    for (size_t slice = 0; slice < _latencies.size(); ++slice) {
        // The slower half holds the steps that met an interrupt or a line that had left the cache.
        std::vector<uint64_t> &steps = _timed[slice];
        const size_t kept = steps.size() / 2;
        std::nth_element(steps.begin(), steps.begin() + kept, steps.end());
        _latencies[slice] = std::accumulate(steps.begin(), steps.begin() + kept, 0.0) /
                            static_cast<double>(kept * lines_per_step);
    }
    _fetched_pages = _step = 0;
}

} // namespace nearslice
