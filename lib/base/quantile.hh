#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace nearslice {

/// The value nearest to `fraction` of the way through the sorted `values`, which are not empty.
inline double quantile(std::vector<double> values, double fraction) {
    const auto nth =
        values.begin() + std::lround(fraction * static_cast<double>(values.size() - 1));
    std::nth_element(values.begin(), nth, values.end());
    return *nth;
}

inline double median(std::vector<double> values) {
    return quantile(std::move(values), 0.5);
}

} // namespace nearslice
