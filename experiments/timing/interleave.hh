// Samples several things in turn, so that a disturbance falls on all of them alike.
#pragma once

#include "base/clock.hh"
#include "base/json.hh"
#include "base/statistics.hh"

#include <functional>
#include <map>

namespace nearslice {

using Samplers = std::vector<std::pair<std::string, std::function<double()>>>;

/// Gives each arm `turns` turns, in passes of random order, and returns each one's median. What the
/// arms of a pass share is taken out first, so the medians keep the ratios within the passes.
inline Json interleave(Samplers arms, size_t turns = 9, uint64_t seed = fenced_cycles()) {
    Random random(seed);
    std::map<std::string, std::vector<double>> shares;
    std::vector<double> levels(turns);
    for (double &level : levels) {
        random.shuffle(arms);
        for (const auto &[name, sample] : arms)
            level += shares[name].emplace_back(sample());
        for (auto &[name, own] : shares)
            own.back() /= level;
    }
    Json medians;
    for (const auto &[name, own] : shares)
        medians.set(name, median(own) * median(levels));
    return medians;
}

} // namespace nearslice
