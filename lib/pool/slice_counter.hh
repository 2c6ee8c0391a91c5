// Counts, for one core, which slices its packets' headers fall in.
#pragma once

#include "base/json.hh"
#include "slice/placement.hh"

#include <array>

namespace nearslice {

struct SliceCounts {
    uint64_t headers = 0;
    uint64_t placed = 0;             ///< in a target slice of the pool when it posted the buffer
    uint64_t stale = 0;              ///< those of them that were posted before the pool last moved
    std::vector<uint64_t> per_slice; ///< without headers whose slice is unknown

    double placed_fraction() const {
        return headers ? static_cast<double>(placed) / static_cast<double>(headers) : 0;
    }
};

class alignas(line_bytes) SliceCounter {
public:
    SliceCounter(const SliceMap &map, unsigned cpu, const TargetSlices &target)
        : _map(&map), _cpu(cpu), _target(&target) {}

    [[gnu::always_inline]] void count(const void *header) {
        const unsigned slice = _map->slice_of(_cpu, header);
        ++_per_slice[slice];
        const bool current = contains(_target->current(), slice);
        _current += current;
        _stale += !current & contains(_target->previous(), slice);
    }

    void reset() { *this = {*_map, _cpu, *_target}; }

    void add_to(SliceCounts &total) const {
        const uint64_t stale = std::min(_stale, _target->stale_allowance());
        total.placed += _current + stale;
        total.stale += stale;
        total.per_slice.resize(_map->slices());
        total.headers += _per_slice[SliceMap::unknown];
        for (unsigned slice = 0; slice < _map->slices(); ++slice) {
            total.headers += _per_slice[slice];
            total.per_slice[slice] += _per_slice[slice];
        }
    }

private:
    const SliceMap *_map;
    unsigned _cpu;
    const TargetSlices *_target;
    uint64_t _current = 0;
    uint64_t _stale = 0;
    std::array<uint64_t, SliceMap::unknown + 1> _per_slice{};
};

inline Json summary(const SliceCounts &counts) {
    return {{"headers", counts.headers},
            {"placed", counts.placed},
            {"stale", counts.stale},
            {"placed_fraction", counts.placed_fraction()},
            {"per_slice", counts.per_slice}};
}

} // namespace nearslice
