// Finds a line's slice by counting where its lookups go.
#pragma once

#include "base/perf.hh"

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace nearslice {

/// A lookup counter in each slice of one last-level cache.
class LookupCounters {
public:
    virtual ~LookupCounters() = default;

    /// Makes the cache look `line` up `touches` times, and returns how far each counter moved.
    virtual std::vector<uint64_t> lookups(const char *line, unsigned touches) = 0;

    /// Returns the slice of `line`. It polls again, for longer, until one counter clearly stands
    /// out from other traffic, and throws Error if none ever does.
    unsigned poll(const char *line);
};

// The rest reads Intel's CBo and CHA counters, and AMD's L3, through Linux perf. It is written from
// the kernel's and the vendors' event tables, and has never run on such hardware.

/// Returns the lookup event of each slice, encoded as `sysfs` describes the PMUs. Throws Error if
/// there are none.
std::vector<PerfEvent> find_uncore_events(const std::string &sysfs = "/sys");

/// Counts in the cache of `cpu`. Throws Error if perf refuses.
std::unique_ptr<LookupCounters> open_uncore(const std::vector<PerfEvent> &events, unsigned cpu);

} // namespace nearslice
