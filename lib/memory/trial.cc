#include "memory/trial.hh"

#include "base/quantile.hh"
#include "base/random.hh"
#include "slice/chase.hh"

namespace nearslice {

double trial_gain_percent(Region arena, const ObjectShape &shape,
                          const std::vector<Demand> &demands, const Deal &placed,
                          const Deal &stock) {
    const auto hot_lines = [&](const std::vector<size_t> &offsets) {
        Lines lines;
        for (const size_t offset : offsets)
            lines.push_back(arena.base + (offset + shape.hot_byte) / line_bytes * line_bytes);
        return lines;
    };
    constexpr int rounds = 15;
    double least = 100;
    for (size_t i = 0; i < demands.size(); ++i) {
        const ScopedPin pin(demands[i].cpu);
        Random random(i);
        const Chase candidate(hot_lines(placed.offsets[i]), random, 0);
        const Chase baseline(hot_lines(stock.offsets[i]), random, 1);
        std::vector<double> ratios(rounds);
        for (double &ratio : ratios)
            ratio = candidate.settled_lap() / baseline.settled_lap();
        least = std::min(least, 100 * (1 - median(ratios)));
    }
    return least;
}

} // namespace nearslice
