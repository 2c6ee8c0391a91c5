#include "slice/timing.hh"

#include "base/clock.hh"
#include "base/cpu.hh"
#include "base/quantile.hh"
#include "base/random.hh"
#include "slice/chase.hh"

#include <numeric>

namespace nearslice {
namespace {

std::vector<uint32_t> count_to(size_t count) {
    std::vector<uint32_t> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
}

uint32_t time_load(const char *line) {
    const uint64_t start = fenced_cycles();
    static_cast<void>(*static_cast<const volatile char *>(line));
    return static_cast<uint32_t>(fenced_cycles() - start);
}

/// Appends the latency of each line of `chunk`, which is about the size of L2.
void time_chunk(Region chunk, const Evictor &evictor, Random &random,
                std::vector<double> &latencies) {
    // Means, not medians: on some processors the counter moves in steps wider than the slices.
    constexpr int rounds = 48;
    constexpr double outlier_factor = 1.5; // beyond it, a load went to DRAM or was interrupted
    std::vector<uint32_t> order = count_to(chunk.bytes / line_bytes);
    std::vector<double> cycles(order.size());
    std::vector<double> sums(order.size());
    std::vector<uint8_t> kept(order.size());
    double typical = 0;
    for (int round = -1; round < rounds; ++round) {
        random.shuffle(order); // a fixed order would show the prefetchers, not the slices
        evictor.evict();
        for (size_t i = 0; i < order.size(); ++i)
            cycles[i] = time_load(chunk.base + order[i] * line_bytes);
        if (round < 0)
            continue;
        typical = median(cycles);
        for (size_t i = 0; i < order.size(); ++i)
            if (cycles[i] < outlier_factor * typical) {
                sums[order[i]] += cycles[i];
                ++kept[order[i]];
            }
    }
    for (size_t line = 0; line < order.size(); ++line)
        latencies.push_back(kept[line] ? sums[line] / kept[line] : outlier_factor * typical);
}

} // namespace

size_t llc_resident_bytes() {
    return round_up(std::max(2 * l2_bytes(), std::min(8 * l2_bytes(), llc_bytes() / 2)),
                    page_bytes);
}

OffsetProfile time_offsets(unsigned cpu) {
    constexpr int rounds = 12;
    const ScopedPin pin(cpu);
    const Pages pages(llc_resident_bytes());
    const Region region = pages.region();
    Random random(cpu);

    // Lines at one offset share a 64th of L2's sets, which so many pages overflow.
    std::vector<Chase> chases;
    for (size_t offset = 0; offset < page_bytes; offset += line_bytes) {
        Lines lines;
        for (size_t at = offset; at < region.bytes; at += page_bytes)
            lines.push_back(region.base + at);
        chases.emplace_back(std::move(lines), random);
    }

    std::vector<std::vector<double>> laps(lines_per_page);
    std::vector<uint32_t> order = count_to(lines_per_page);
    for (int round = 0; round < rounds; ++round) {
        random.shuffle(order);
        for (const uint32_t offset : order)
            laps[offset].push_back(chases[offset].settled_lap());
    }

    OffsetProfile profile;
    for (const std::vector<double> &samples : laps)
        profile.push_back(quantile(samples, 0.25)); // disturbances only ever add time
    return profile;
}

std::vector<double> time_lines(unsigned cpu, Region region) {
    const ScopedPin pin(cpu);
    const Evictor evictor;
    Random random(cpu);
    const size_t chunk_bytes = round_up(l2_bytes(), page_bytes);
    std::vector<double> latencies;
    for (size_t at = 0; at < region.bytes; at += chunk_bytes)
        time_chunk({region.base + at, std::min(chunk_bytes, region.bytes - at)}, evictor, random,
                   latencies);
    return latencies;
}

} // namespace nearslice
