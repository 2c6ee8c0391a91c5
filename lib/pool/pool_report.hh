// What a set of pools says of itself, in words and as JSON.
#pragma once

#include "pool/pool_set.hh"

namespace nearslice {

/// Returns a sentence with the layout, the slice map, and each of a device's queues.
std::string describe_pools(const PoolSet &pools, const std::map<unsigned, unsigned> &cpu_by_queue);

/// Returns what a core's last trial found, as the reason for its choice. The set must have trials.
std::string describe_trial(const PoolSet &pools, unsigned cpu);

/// Returns a line for each core and each layout that is tried, with its gain and its interval.
std::string trial_lines(const PoolSet &pools);

/// Returns the slices that a core's pool lies in. There are none under the stock layout.
std::vector<unsigned> slices_in_use(const PoolSet &pools, unsigned cpu);

Json summary(const PoolSet &pools);

} // namespace nearslice
