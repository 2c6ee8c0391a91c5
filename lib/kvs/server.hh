// Turns a burst of requests into their replies, in place.
#pragma once

#include "kvs/store.hh"
#include "net/burst.hh"
#include "pool/dpdk_memory.hh"
#include "slice/chase.hh"
#include "slice/placement.hh"

namespace nearslice {

/// `room` is what each buffer could hold from its IP header on. A reply's length is in its IP
/// header. Anything but a sound request is judged `bad_request`.
void serve(KvStore &store, Burst &burst, const Burst::Column<uint32_t> &room);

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
