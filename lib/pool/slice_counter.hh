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
        const unsigned slice =
            _map->needs_classifier() ? sampled_slice_of(header) : _map->slice_of(_cpu, header);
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
    /// A classified line's slice is in a table, which would crowd the pipeline's data out of the
    /// caches. So in a long run each header that is looked up stands for the following few too.
    unsigned sampled_slice_of(const void *header) {
        constexpr uint64_t all_looked_up = 65536;
        constexpr uint64_t stride = 17; // a prime, so that no layout's pattern matches it
        if (++_classified <= all_looked_up || _classified % stride == 0)
            _sampled_slice = _map->slice_of(_cpu, header);
        return _sampled_slice;
    }

    const SliceMap *_map;
    unsigned _cpu;
    const TargetSlices *_target;
    uint64_t _classified = 0;
    unsigned _sampled_slice = SliceMap::unknown;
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
