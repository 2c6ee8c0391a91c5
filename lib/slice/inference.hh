// Infers slices from latencies. This is arithmetic only: a Machine takes the measurements.
#pragma once

#include <cstdint>
#include <vector>

namespace nearslice {

/// One CPU's load latency for each of the 64 line offsets of a page, over many pages.
using OffsetProfile = std::vector<double>;

/// Returns the number of lines after which the slices repeat, or 0 if the offset in the page does
/// not decide the slice. The cause is then a hash of higher address bits, or a uniform cache.
unsigned find_period(const std::vector<OffsetProfile> &profiles);

/// Returns the latency of each of the `period` slices.
std::vector<double> fold_profile(const OffsetProfile &profile, unsigned period);

struct LineLatencies {
    std::vector<double> cycles; ///< for each line of some whole pages
    double noise;               ///< the standard error of each
};

/// Averages two independent measurements, and takes the noise from how they differ.
LineLatencies combine_halves(const std::vector<double> &first, const std::vector<double> &second);

inline constexpr unsigned band_count = 8;

/// Sorts the lines of each page into bands. Band 0 has the lines that noise cannot tell from the
/// fastest few, so it is a whole slice where slices are few, and the nearest several where they are
/// many. The other bands share the rest equally. Comparing only within a page assumes nothing of
/// the layout, and cancels TLB misses and changes of clock speed.
std::vector<uint8_t> band_lines(const LineLatencies &latencies);

/// Returns the mean latency of each of `count` slices or bands, given the one of each line. For
/// bands, use a second measurement: the result is then flat if they were noise.
std::vector<double> slice_latencies(const std::vector<uint8_t> &slices, unsigned count,
                                    const LineLatencies &latencies);

/// Returns the share of the real differences between lines of a page that their `slices` account
/// for: near 1 for the machine's true function.
double explained_share(const std::vector<uint8_t> &slices, unsigned count,
                       const LineLatencies &latencies);

/// Returns whether the nearest band is far enough ahead of the farthest to be more than noise.
bool bands_differ(const std::vector<double> &latencies);

} // namespace nearslice
