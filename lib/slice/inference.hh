// From latencies to slices. Arithmetic only: timing.hh takes the measurements.
#pragma once

#include <cstdint>
#include <vector>

namespace nearslice {

/// One CPU's load latency for each of the 64 line offsets of a page, over many pages.
using OffsetProfile = std::vector<double>;

/// The number of lines after which the slices repeat, or 0 if the offset in the page does not
/// decide the slice. The cause is then a hash of higher address bits, or a uniform cache.
unsigned find_period(const std::vector<OffsetProfile> &profiles);

/// The latency of each of the `period` slices.
std::vector<double> fold_profile(const OffsetProfile &profile, unsigned period);

inline constexpr unsigned band_count = 8;

/// Sorts the lines of each page into equal bands by `latencies`, one per line; band 0 is the
/// nearest. Comparing only within a page cancels TLB misses and changes of clock speed.
std::vector<uint8_t> band_lines(const std::vector<double> &latencies);

/// The mean of `latencies` in each band. Given a second measurement of the same lines, it is
/// flat if the bands were noise.
std::vector<double> band_latencies(const std::vector<uint8_t> &bands,
                                   const std::vector<double> &latencies);

/// Whether the nearest band is far enough ahead of the farthest to be more than noise.
bool bands_differ(const std::vector<double> &latencies);

} // namespace nearslice
