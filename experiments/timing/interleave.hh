// Samples several things in turn, so that a disturbance falls on all of them alike.
#pragma once

#include "base/clock.hh"
#include "base/json.hh"
#include "base/statistics.hh"

#include <functional>
#include <map>

namespace nearslice {

using Samplers = std::vector<std::pair<std::string, std::function<double()>>>;

/// Returns the median of each, over turns in random order.
inline Json interleave(Samplers arms, size_t turns = 9, uint64_t seed = fenced_cycles()) {
    Random random(seed);
    std::map<std::string, std::vector<double>> samples;
    for (; turns > 0; --turns) {
        random.shuffle(arms);
        for (const auto &[name, sample] : arms)
            samples[name].push_back(sample());
    }
    Json medians;
    for (const auto &[name, values] : samples)
        medians.set(name, median(values));
    return medians;
}

} // namespace nearslice
