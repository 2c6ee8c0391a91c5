// Slice counters through Linux perf: Intel's CBo and CHA, and AMD's L3.
// Written from the kernel's and the vendors' event tables; it has never run on such hardware.
#pragma once

#include "base/perf.hh"
#include "slice/counters.hh"

#include <memory>
#include <string>

namespace nearslice {

/// The lookup event of each slice, encoded as `sysfs` describes the PMUs. Throws Error if there
/// are none.
std::vector<PerfEvent> find_uncore_events(const std::string &sysfs = "/sys");

/// Counts in the cache of `cpu`. Throws Error if perf refuses.
std::unique_ptr<SliceCounters> open_uncore(const std::vector<PerfEvent> &events, unsigned cpu);

} // namespace nearslice
