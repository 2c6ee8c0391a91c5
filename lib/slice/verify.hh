// Measurements that use a finished map, on fresh memory and apart from those that made it.
#pragma once

#include "slice/slice_map.hh"

namespace nearslice {

struct Verification {
    /// How much sooner a chase reads lines of the nearest slice than random lines of the same
    /// pages.
    double gain_percent = 0;

    /// For each slice, the TSC cycles until a store to one of its lines has completed.
    std::vector<double> write_cycles;
};

/// Empty for a map without slices.
Verification verify_by_chase(SliceMap &map, unsigned cpu);

} // namespace nearslice
