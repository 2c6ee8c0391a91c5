// The latency of single lines, averaged out of noisy loads.
#pragma once

#include "slice/machine.hh"

namespace nearslice {

/// Times each line of `region` from the current CPU. The region is page-aligned and faulted in, and
/// stays unchanged.
LineLatencies time_lines(Machine &machine, Region region);

} // namespace nearslice
