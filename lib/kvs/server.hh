// What a host needs to serve a store: answers to bursts of requests, and lines for the hot items.
#pragma once

#include "kvs/store.hh"
#include "net/burst.hh"
#include "pool/dpdk_memory.hh"
#include "slice/chase.hh"
#include "slice/placement.hh"

namespace nearslice {

/// Turns a burst of requests into their replies, in place. `room` is what each buffer could hold
/// from its IP header on. A reply's length is in its IP header. Anything but a sound request gets
/// the verdict `bad_request`.
void serve(KvStore &store, Burst &burst, const Burst::Column<uint32_t> &room);

/// The lines for a store's hot items, from the slice map and the kind of arena that pools use.
struct HotArea {
    /// Finds `bytes` of lines near `cpu`, whose order it measures again. `map` must have slices.
    HotArea(SliceMap map, unsigned cpu, size_t bytes, Placement placement);

    Arena arena;
    Placement layout; ///< the one in use, which is never `auto`
    Lines lines;      ///< none for stock, and the arena may have fewer than were asked for
};

} // namespace nearslice
