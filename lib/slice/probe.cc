#include "slice/probe.hh"

#include "base/quantile.hh"
#include "base/random.hh"
#include "slice/chase.hh"
#include "slice/timing.hh"

namespace nearslice {
namespace {

std::optional<SliceMap> probe_period(const std::vector<unsigned> &cpus) {
    std::vector<OffsetProfile> profiles;
    profiles.reserve(cpus.size());
    for (const unsigned cpu : cpus)
        profiles.push_back(time_offsets(cpu));
    const unsigned period = find_period(profiles);
    if (!period)
        return std::nullopt;
    SliceMap::Latencies latencies;
    for (size_t i = 0; i < cpus.size(); ++i)
        latencies[cpus[i]] = fold_profile(profiles[i], period);
    return SliceMap(SliceMap::Method::period, latencies);
}

} // namespace

SliceMap probe_slices(const std::vector<unsigned> &cpus) {
    constexpr int attempts = 3; // a neighbour's burst of work can drown one measurement
    for (int attempt = 0; attempt < attempts; ++attempt)
        if (std::optional<SliceMap> map = probe_period(cpus))
            return *map;
    return probe_lines(cpus);
}

SliceMap probe_lines(const std::vector<unsigned> &cpus) {
    const Pages sample(round_up(l2_bytes(), page_bytes));
    SliceMap::Latencies latencies;
    bool differ = false;
    for (const unsigned cpu : cpus) {
        const std::vector<uint8_t> bands = band_lines(time_lines(cpu, sample.region()));
        latencies[cpu] = band_latencies(bands, time_lines(cpu, sample.region()));
        differ |= bands_differ(latencies[cpu]);
    }
    if (differ)
        return {SliceMap::Method::lines, latencies};
    for (auto &row : latencies)
        row.second.clear();
    return {SliceMap::Method::none, latencies};
}

void refresh_order(SliceMap &map, unsigned cpu) {
    if (map.method() == SliceMap::Method::period)
        map.set_latencies(cpu, fold_profile(time_offsets(cpu), map.slices()));
}

std::optional<SliceMap> remeasure(const SliceMap &map) {
    if (map.method() != SliceMap::Method::period)
        return std::nullopt;
    SliceMap fresh = map;
    for (const auto &row : map.latencies())
        refresh_order(fresh, row.first);
    return fresh;
}

double verified_gain_percent(SliceMap &map, unsigned cpu) {
    if (!map.slices())
        return 0;
    const ScopedPin pin(cpu);
    const Pages pages(llc_resident_bytes());
    const Region region = pages.region();
    Random random(cpu);

    map.survey(cpu, region);
    const unsigned nearest = map.nearest(cpu);
    Lines chosen;
    Lines ordinary;
    for (char *page = region.base; page < region.base + region.bytes; page += page_bytes) {
        Lines lines;
        for (size_t offset = 0; offset < page_bytes; offset += line_bytes)
            lines.push_back(page + offset);
        random.shuffle(lines);
        ordinary.push_back(lines.front());
        chosen.push_back(*std::find_if(lines.rbegin(), lines.rend(), [&](const char *line) {
            return map.slice_of(cpu, line) == nearest;
        }));
    }
    map.forget(region);

    constexpr int rounds = 41;
    const Chase near(chosen, random, 0);
    const Chase anywhere(ordinary, random, 1);
    const Evictor evictor;
    std::vector<double> ratios(rounds);
    for (double &ratio : ratios)
        ratio = evictor.llc_lap(near) / evictor.llc_lap(anywhere);
    return 100 * (1 - median(ratios));
}

} // namespace nearslice
