// Counts, for one core, which slices its packets' headers fall in.
#pragma once

#include "memory/placement.hh"

#include <array>

namespace nearslice {

struct SliceCounts {
    uint64_t headers = 0;
    uint64_t placed = 0;             ///< in the slice that the placement aims at
    std::vector<uint64_t> per_slice; ///< without headers whose slice is unknown

    double placed_fraction() const {
        return headers ? static_cast<double>(placed) / static_cast<double>(headers) : 0;
    }
};

class alignas(line_bytes) SliceTally {
public:
    SliceTally(const SliceMap &map, unsigned cpu, Placement placement)
        : _map(&map), _cpu(cpu), _target(target_slice(map, cpu, placement)) {}

    void count(const void *header) { ++_counts[_map->slice_of(_cpu, header)]; }
    void reset() { _counts = {}; }

    void add_to(SliceCounts &total) const {
        total.per_slice.resize(_map->slices());
        total.headers += _counts[SliceMap::unknown];
        for (unsigned slice = 0; slice < _map->slices(); ++slice) {
            total.headers += _counts[slice];
            total.per_slice[slice] += _counts[slice];
            total.placed += slice == _target ? _counts[slice] : 0;
        }
    }

private:
    const SliceMap *_map;
    unsigned _cpu;
    unsigned _target;
    std::array<uint64_t, SliceMap::unknown + 1> _counts{};
};

} // namespace nearslice
