#include "slice/timing.hh"

#include "base/cpu.hh"
#include "base/statistics.hh"

#include <array>
#include <numeric>

namespace nearslice {
namespace {

struct Mean {
    double sum = 0;
    unsigned count = 0;

    double value_or(double otherwise) const { return count ? sum / count : otherwise; }
};

/// Appends each line's latency to both of `halves`, from alternate rounds.
void time_chunk(Machine &machine, Region chunk, Random &random,
                std::array<std::vector<double>, 2> &halves) {
    // Means, not medians: on some processors the counter moves in steps wider than the slices.
    constexpr int rounds = 40;
    constexpr double l2_hit_below = 0.65; // times the median
    constexpr double miss_above = 1.5;
    std::vector<uint32_t> order(chunk.bytes / line_bytes);
    std::iota(order.begin(), order.end(), 0);
    std::vector<std::array<Mean, 2>> means(order.size());
    double typical = HUGE_VAL;
    int kept = 0;
    machine.time_loads(chunk, order); // from DRAM
    for (int round = 0; round < rounds; ++round) {
        random.shuffle(order); // a fixed order would show the prefetchers, not the slices
        const std::vector<double> cycles = machine.time_loads(chunk, order);
        const double middle = median(cycles);
        if (middle > miss_above * typical)
            continue; // a neighbour pushed most of the chunk out of the last-level cache
        if (miss_above * middle < typical)
            std::fill(means.begin(), means.end(),
                      std::array<Mean, 2>{}); // and in all rounds so far
        typical = std::min(typical, middle);
        const int half = kept++ % 2;
        for (size_t i = 0; i < order.size(); ++i)
            if (cycles[i] > l2_hit_below * middle && cycles[i] < miss_above * middle) {
                means[order[i]][half].sum += cycles[i];
                ++means[order[i]][half].count;
            }
    }
    for (const std::array<Mean, 2> &line : means)
        for (size_t half = 0; half < 2; ++half)
            halves[half].push_back(line[half].value_or(miss_above * typical));
}

} // namespace

LineLatencies time_lines(Machine &machine, Region region) {
    Random random(1);
    const size_t chunk_bytes = round_up(l2_bytes(), page_bytes);
    std::array<std::vector<double>, 2> halves;
    for (size_t at = 0; at < region.bytes; at += chunk_bytes)
        time_chunk(machine, {region.base + at, std::min(chunk_bytes, region.bytes - at)}, random,
                   halves);
    return combine_halves(halves[0], halves[1]);
}

} // namespace nearslice
