// The lines for a store's hot items, from the slice map and the kind of arena that pools use.
#pragma once

#include "memory/arena.hh"
#include "slice/chase.hh"
#include "slice/placement.hh"

namespace nearslice {

class HotArea {
public:
    /// For `bytes` of lines near `cpu`, whose order it measures again. `map` has slices.
    HotArea(SliceMap map, unsigned cpu, size_t bytes, Placement placement);

    Region region() const { return _arena->region(); }

    /// None for stock. If the arena has too few in the slices, all that it has.
    const Lines &lines() const { return _lines; }

    /// Never `auto`.
    Placement layout() const { return _layout; }

private:
    std::optional<Arena> _arena;
    Placement _layout;
    Lines _lines;
};

} // namespace nearslice
