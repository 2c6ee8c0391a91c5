// Measures last-level-cache latency from one CPU. It needs no privilege, and touches only the
// memory that it is given or maps itself.
#pragma once

#include "base/pages.hh"
#include "slice/inference.hh"

namespace nearslice {

/// How much memory overflows L2 several times and still fits the last-level cache.
size_t llc_resident_bytes();

/// Latency by offset in the page, from a chase over the same line of many pages. About 0.1 s.
OffsetProfile time_offsets(unsigned cpu);

/// The latency of each line of `region`, which is page-aligned and faulted in, and stays
/// unchanged. About 0.1 s per MiB.
std::vector<double> time_lines(unsigned cpu, Region region);

} // namespace nearslice
