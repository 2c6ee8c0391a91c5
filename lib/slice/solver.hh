// Recovers a slice function from the slices of chosen addresses.
#pragma once

#include "slice/function.hh"

#include <functional>
#include <optional>

namespace nearslice {

using SliceOracle = std::function<unsigned(uint64_t physical)>;

/// Solves for the function. `extents` are the physical addresses of the 2 MiB pages that `oracle`
/// can be asked about. The function is linear if one fits, and otherwise has the shortest base
/// sequence that does. It is returned only if it also predicts a thousand fresh addresses.
std::optional<SliceFunction> solve_function(const SliceOracle &oracle, unsigned slices,
                                            const std::vector<uint64_t> &extents);

/// Returns `function` as it continues into `frames`, the pages that `oracle` can be asked about.
/// That takes a few questions for each page that is independent of those it knows. The result is
/// returned only if the pages decide it, and if it predicts fresh addresses in them.
std::optional<SliceFunction> extend_function(SliceFunction function, const SliceOracle &oracle,
                                             const std::vector<uint64_t> &frames);

} // namespace nearslice
