// Where a pool's packet headers should fall.
#pragma once

#include "slice/slice_map.hh"

#include <string_view>

namespace nearslice {

enum class Placement {
    stock,     ///< back to back, as DPDK lays a pool out
    automatic, ///< nearest if that measures faster, else stock
    nearest,
    farthest, ///< the control for experiments
};

/// Accepts the names that placement_name() gives, in any letter case.
Placement parse_placement(std::string_view name);
const char *placement_name(Placement placement);

/// The slice in which `cpu` should find headers. Stock aims at none, and is judged by the nearest.
unsigned target_slice(const SliceMap &map, unsigned cpu, Placement placement);

} // namespace nearslice
