// The heap's memory: an arena whose lines are classified ahead, and dense memory behind it.
#pragma once

#include "heap/policy.hh"

namespace nearslice {

/// The arena has a zone for each group of CPUs that see slices alike: those of one last-level
/// cache, or each CPU alone if lines were timed one by one. A source is one slice of one zone, or
/// dense memory.
class LineArena {
public:
    static constexpr unsigned chosen_dense = 0;
    static constexpr unsigned overflow = 1;
    static constexpr unsigned first_placed = 2;

    struct Zone {
        Region region;
        SliceOrders orders;
        unsigned cpu; ///< its first
        unsigned first_source;
    };

    /// Returns how many bytes are worth classifying for the map's CPUs.
    static size_t usual_bytes(const SliceMap &map);

    /// Returns the memory available, or less under a limit on address space. The arena only
    /// reserves it.
    static size_t usual_dense_bytes();

    /// The arena has no zone if `bytes` is 0 or the map has no slices.
    LineArena(SliceMap map, size_t bytes, size_t dense_bytes);

    const SliceMap &map() const { return _map; }
    const std::vector<Zone> &zones() const { return _zones; }
    const Zone *zone_of(unsigned cpu) const;
    unsigned sources() const { return first_placed + _zones.size() * _map.slices(); }
    unsigned slice_of(unsigned source) const { return (source - first_placed) % _map.slices(); }

    Region all() const { return _memory.region(); }
    size_t placed_bytes() const { return _placed_bytes; }

    /// Returns the next pages of dense memory; empty if there are none.
    Region take_dense();

private:
    SliceMap _map;
    size_t _placed_bytes;
    Pages _memory;
    size_t _taken_bytes;
    std::vector<Zone> _zones;
};

} // namespace nearslice
