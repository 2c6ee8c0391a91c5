// Slice counters through Linux perf: Intel's CBo and CHA, and AMD's L3.
// Written from the kernel's and the vendors' event tables; it has never run on such hardware.
#pragma once

#include "slice/counters.hh"

#include <array>
#include <memory>
#include <string>

namespace nearslice {

struct UncoreEvent {
    uint32_t type;
    std::array<uint64_t, 3> config; ///< perf's config, config1 and config2
};

/// The lookup event of each slice, encoded as `sysfs` describes the PMUs. Throws Error if there
/// are none.
std::vector<UncoreEvent> find_uncore_events(const std::string &sysfs = "/sys");

/// Counts in the cache of `cpu`. Throws Error if perf refuses.
std::unique_ptr<SliceCounters> open_uncore(const std::vector<UncoreEvent> &events, unsigned cpu);

} // namespace nearslice
