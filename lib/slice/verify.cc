#include "slice/verify.hh"

#include "base/clock.hh"
#include "base/statistics.hh"
#include "slice/chase.hh"

namespace nearslice {
namespace {

/// One random line from each page, and one for each slice that the page has.
struct Sample {
    Lines ordinary;
    std::vector<Lines> by_slice;
};

Sample draw(const SliceMap &map, unsigned cpu, Region region, Random &random) {
    Sample sample{{}, std::vector<Lines>(SliceMap::unknown + 1)};
    for (char *page = region.base; page < region.base + region.bytes; page += page_bytes) {
        // Line 0 is left out of both: page-aligned structures crowd its sets, whatever its slice.
        Lines lines;
        for (size_t offset = line_bytes; offset < page_bytes; offset += line_bytes)
            lines.push_back(page + offset);
        sample.ordinary.push_back(lines[random.below(lines.size())]);
        random.shuffle(lines);
        for (char *line : lines)
            if (Lines &drawn = sample.by_slice[map.slice_of(cpu, line)];
                drawn.empty() || drawn.back() < page)
                drawn.push_back(line);
    }
    sample.by_slice.resize(map.slices());
    return sample;
}

double gain_percent(const Lines &nearest, const Lines &ordinary, const Evictor &evictor,
                    Random &random) {
    constexpr int rounds = 41;
    const Chase near(nearest, random, 0);
    const Chase anywhere(ordinary, random, 1);
    std::vector<double> ratios(rounds);
    for (double &ratio : ratios)
        ratio = evictor.llc_lap(near) / evictor.llc_lap(anywhere);
    return 100 * (1 - median(ratios));
}

double write_cycles(const Lines &lines, const Evictor &evictor) {
    std::vector<double> laps(9);
    for (double &lap : laps) {
        evictor.evict();
        const uint64_t start = fenced_cycles();
        size_t next = 0;
        // An atomic store waits for its line, and each address waits for the last store.
        for (size_t left = lines.size(); left > 0; --left)
            next += 1 + __atomic_exchange_n(lines[next] + line_bytes - 1, 0, __ATOMIC_SEQ_CST);
        lap = static_cast<double>(fenced_cycles() - start) / std::max<double>(lines.size(), 1);
    }
    return quantile(laps, 0.25);
}

} // namespace

Verification verify_by_chase(SliceMap &map, unsigned cpu) {
    const ScopedPin pin(cpu);
    const Pages pages(round_up(4 * l2_bytes(), page_bytes));
    Random random(cpu);
    map.survey(cpu, pages.region());
    Sample sample = draw(map, cpu, pages.region(), random);
    map.forget(pages.region());
    if (!map.slices() || sample.by_slice[map.order(cpu).front()].empty())
        return {};

    const Evictor evictor;
    Verification result;
    result.gain_percent =
        gain_percent(sample.by_slice[map.order(cpu).front()], sample.ordinary, evictor, random);
    for (Lines &lines : sample.by_slice) {
        random.shuffle(lines);
        result.write_cycles.push_back(write_cycles(lines, evictor));
    }
    return result;
}

} // namespace nearslice
