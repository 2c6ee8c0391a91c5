// Which slices a CPU's allocations go to, and how much of each.
#pragma once

#include "slice/placement.hh"

#include <array>
#include <bitset>

namespace nearslice {

struct HeapPolicy {
    enum Kind {
        fixed,   ///< round robin over the slices of `placement`
        dynamic, ///< each of a CPU's share of the slices up to the threshold, then round robin
        banded,  ///< dense, then the nearest few of its share up to the threshold, then dense
    };

    Kind kind = fixed;
    Placement placement{};
    size_t threshold_bytes = 0;   ///< of each slice
    size_t dense_first_bytes = 0; ///< of each CPU

    /// Reads a placement, or `dynamic`. Throws InputError.
    static HeapPolicy parse(std::string_view name);
    std::string name() const;

    bool is(Placement::Kind plain) const { return kind == fixed && placement.kind == plain; }
};

/// Some slices, nearest first. It takes no memory from any heap.
struct SliceList {
    std::array<uint8_t, SliceMap::max_slices> slices;
    unsigned size = 0;
};

/// For each CPU that shares some slices, their order; empty for the other CPUs.
using SliceOrders = std::vector<std::vector<unsigned>>;
using CpuSet = std::bitset<CPU_SETSIZE>;

/// The `busy` CPUs take turns to pick the nearest slice that is left. Returns the picks of `cpu`,
/// or its nearest slice if none was left for it.
SliceList slices_for_cpu(unsigned cpu, const SliceOrders &orders, const CpuSet &busy);

} // namespace nearslice
