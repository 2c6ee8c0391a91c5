#include "slice/calibration.hh"

#include "base/cpu.hh"
#include "base/statistics.hh"

#include <algorithm>

namespace nearslice {

LayoutGain measure_layout(unsigned cpu, const Lines &placed, const Lines &stock) {
    constexpr size_t lines_to_time = 100'000; // so that large sets do not take much longer
    const ScopedPin pin(cpu);
    Random random(cpu);
    const PointerChase candidate(placed, random, 0);
    const PointerChase baseline(stock, random, 1);
    const Evictor evictor;
    std::vector<double> from_llc;
    std::vector<double> reread;
    const size_t rounds = std::clamp<size_t>(lines_to_time / placed.size(), 5, 15);
    for (size_t lost = 0; from_llc.size() < rounds && 3 * lost <= rounds;) {
        from_llc.push_back(evictor.llc_lap(candidate) / evictor.llc_lap(baseline));
        reread.push_back(candidate.settled_lap() / baseline.settled_lap());
        lost += !LayoutGain{100 * (1 - from_llc.back())}.wins();
    }
    return {100 * (1 - quantile(from_llc, 0.75)), 100 * (1 - median(reread))};
}

BestLayout calibrate_layout(size_t count, const std::function<LayoutGain(size_t)> &try_candidate) {
    std::vector<BestLayout> ranking;
    for (size_t candidate = 0; candidate < count; ++candidate)
        ranking.push_back({candidate, try_candidate(candidate)});
    std::sort(ranking.begin(), ranking.end(), [](const BestLayout &a, const BestLayout &b) {
        return a.gain.llc_gain > b.gain.llc_gain;
    });
    for (BestLayout &entry : ranking) {
        if (entry.gain.wins())
            entry.gain.include(try_candidate(entry.candidate));
        if (entry.gain.wins())
            return entry;
    }
    return ranking.front();
}

} // namespace nearslice
