// The measurement by which `auto` decides whether to place a store's hot items.
#pragma once

#include "slice/chase.hh"

#include <functional>

namespace nearslice {

/// How much less time a layout's lines take to read than stock's, in percent.
struct LayoutGain {
    /// The gain from the last-level cache. This is what placement is for.
    double llc_gain = 100;

    /// The gain with the caches keeping what they can. Where slice bits are also set bits, a few
    /// slices leave the lines a fraction of L1 and L2, and that shows here.
    double reread_gain = 100;

    bool wins() const { return llc_gain >= 2 && reread_gain >= -1; }

    /// Keeps the worse of each gain.
    void include(const LayoutGain &other) {
        llc_gain = std::min(llc_gain, other.llc_gain);
        reread_gain = std::min(reread_gain, other.reread_gain);
    }
};

/// Chases both sets of lines from `cpu`, in turns. It overwrites part of each line. The gain from
/// the LLC is one that most rounds reached, so that noise seldom passes for a win.
LayoutGain measure_layout(unsigned cpu, const Lines &placed, const Lines &stock);

struct BestLayout {
    size_t candidate; ///< the winner, if `gain` wins
    LayoutGain gain;
};

/// Tries each of `count` candidates. The best must then win a second time, because among several
/// one may have been lucky.
BestLayout calibrate_layout(size_t count, const std::function<LayoutGain(size_t)> &try_candidate);

} // namespace nearslice
