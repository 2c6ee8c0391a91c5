// What a primary process tells its secondaries of the slices: the map, and the target slices of its
// pools.
//
// It lies in DPDK's shared memory, where the pools have the same addresses in every process, so a
// secondary probes nothing.
#pragma once

#include "pool/pool_set.hh"

namespace nearslice {

struct SharedPool {
    unsigned cpu;
    unsigned packet_offset;
    SliceSet slices; ///< when it was shared
};

struct SharedMap {
    SliceMap map;
    std::vector<SharedPool> pools;
};

/// Shares `map` as it is now, and adds any `pools` to those shared before. Without huge pages
/// there can be no secondary, and this does nothing.
void share_map(const SliceMap &map, const PoolSet *pools = nullptr);

/// Leaves `pools` out of what is shared next.
void stop_sharing(const PoolSet &pools);

/// Throws InputError if the primary has shared none.
SharedMap find_shared_map();

} // namespace nearslice
