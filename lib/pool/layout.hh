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

struct ObjectRequest {
    unsigned cpu;
    size_t objects;
    std::optional<unsigned> slice; ///< none: any line will do
};

struct ArenaLayout {
    std::vector<std::vector<size_t>> offsets; ///< into the arena, rising; a list for each demand
    bool complete = false;
};

/// Walks the arena from `base`. Each position goes to the core that still needs the most objects
/// among those that want its slice, so rivals for a slice take turns at it. Where no core wants
/// it, the walk skips a line.
ArenaLayout compute_layout(const SliceMap &map, uintptr_t base, size_t bytes,
                           const ObjectShape &shape, const std::vector<ObjectRequest> &requests);

/// Returns the size of a page-aligned arena in which compute_layout() completes, wherever the arena
/// lies. For a map that needs a classifier it is an estimate, with room to spare.
size_t arena_bytes(const SliceMap &map, const ObjectShape &shape,
                   const std::vector<ObjectRequest> &requests);

} // namespace nearslice
