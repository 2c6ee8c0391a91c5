// Finds the slice map of the machine at hand, and checks that it is worth having.
#pragma once

#include "slice/slice_map.hh"

namespace nearslice {

/// Times the cache from each of `cpus`. It looks for a period, which is quick and holds for all
/// memory; then for differences line by line; and otherwise returns a map without slices.
SliceMap probe_slices(const std::vector<unsigned> &cpus);

/// As probe_slices(), without looking for a period.
SliceMap probe_lines(const std::vector<unsigned> &cpus);

/// Measures one CPU's order again, if the map has a period. A virtual CPU that has slept often
/// wakes on another core.
void refresh_order(SliceMap &map, unsigned cpu);

/// A copy of the map with every order refreshed, if it has a period.
std::optional<SliceMap> remeasure(const SliceMap &map);

/// How much sooner `cpu` reads lines of its nearest slice than random lines of the same pages,
/// in percent, by a chase over fresh memory. 0 for a map without slices.
double verified_gain_percent(SliceMap &map, unsigned cpu);

} // namespace nearslice
