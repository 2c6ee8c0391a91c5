// Lays out the objects of an arena for several cores, by the slice of one line in each object. It
// computes offsets and touches no memory.
#pragma once

#include "slice/slice_map.hh"

namespace nearslice {

struct ObjectShape {
    size_t bytes;    ///< a whole number of lines
    size_t hot_byte; ///< from the object's start: the line that holds it is the one to place
    size_t boundary; ///< no object crosses a multiple of this address; 0 for no such limit
    size_t spare_lines =
        0; ///< of `bytes`: the hot line may shift by so many, and any shift will do
};

/// Positions at one stride, which a hardware prefetcher can follow from one object to the next.
struct EvenSpacing {
    /// Where objects want several slices, so many in a row have the same.
    static constexpr size_t run = 32;

    size_t stride;
    size_t reach;   ///< from a position to the end of all that its object may cover
    size_t run_gap; ///< between runs
    size_t boundary;

    /// Objects lie back to back.
    static EvenSpacing dense(const ObjectShape &shape);

    /// Each position is a slot, in which an object can shift to any of the `slices` that repeat in
    /// memory. Slots overlap, so neighbours must shift together, but runs need not if `in_runs`.
    static EvenSpacing in_slots(const ObjectShape &shape, unsigned slices, bool in_runs);

    /// Returns `count` offsets from `base`. Their objects are within max_bytes() of `start`.
    std::vector<size_t> offsets(uintptr_t base, size_t start, size_t count) const;
    size_t max_bytes(size_t count) const;
};

struct ObjectRequest {
    unsigned cpu;
    size_t objects;
    unsigned slice;
};

struct ArenaLayout {
    std::vector<std::vector<size_t>> offsets; ///< into the arena, rising; a list for each request
    bool complete = false;
};

/// Lays out objects under a map in which slices need not repeat. It walks the arena from `base`.
/// Each position goes to the core that still needs the most objects among those that want its
/// slice, so rivals for a slice take turns at it. Where no core wants it, the walk skips a line.
ArenaLayout compute_layout(const SliceMap &map, uintptr_t base, size_t bytes,
                           const ObjectShape &shape, const std::vector<ObjectRequest> &requests);

/// Returns the size of an arena in which compute_layout() should complete, with room to spare.
size_t arena_bytes(const SliceMap &map, const ObjectShape &shape,
                   const std::vector<ObjectRequest> &requests);

} // namespace nearslice
