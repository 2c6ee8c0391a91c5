// Times dense layouts that use every line of each page, and differ in which lines the hot objects
// get.
//
// Each object's popularity is known exactly, so no allocator, hint or store could do better.
#include "base/clock.hh"
#include "base/cpu.hh"
#include "base/error.hh"
#include "base/statistics.hh"
#include "command.hh"
#include "interleave.hh"
#include "slice/placement.hh"
#include "slice/probe.hh"

#include <iostream>

namespace nearslice {
namespace {

constexpr size_t reads = 200'000;

/// Returns the lines of `region` for the objects, from the hottest down. They are `packed` in the
/// order of their addresses, `scattered` at random, or in the `nearest` or `farthest` slices first.
/// `banded` packs what L2 can hold, and gives the nearest lines to the next hottest.
Lines lines_by_heat(const std::string &layout, const SliceMap &map, unsigned cpu, Region region) {
    Lines lines = first_lines(region, region.bytes / line_bytes);
    if (layout == "scattered")
        Random(1).shuffle(lines);
    if (layout == "scattered" || layout == "packed")
        return lines;
    const std::vector<double> &latencies = map.latencies().at(cpu);
    const auto cost = [&](const char *line) {
        return latencies.at(map.slice_of(cpu, line)) * (layout == "farthest" ? -1 : 1);
    };
    const size_t packed = layout == "banded" ? std::min(l2_bytes() / line_bytes, lines.size()) : 0;
    std::stable_sort(lines.begin() + packed, lines.end(),
                     [&](const char *a, const char *b) { return cost(a) < cost(b); });
    return lines;
}

/// Returns the ranks of the objects that searches of a balanced tree read, from its root down.
std::vector<size_t> tree_searches(size_t objects, Random &random) {
    std::vector<size_t> ranks = {0};
    while (ranks.size() < reads) {
        const size_t child = 2 * ranks.back() + 1 + random.below(2);
        ranks.push_back(child < objects ? child : 0);
    }
    return ranks;
}

std::vector<size_t> popular_keys(size_t objects, Random &random) {
    const Zipf zipf(objects, 0.99);
    std::vector<size_t> ranks(reads);
    std::generate(ranks.begin(), ranks.end(), [&] { return zipf(random); });
    return ranks;
}

/// Returns the cycles for each read, once the caches have settled. Each waits for the one before.
double read_cycles(const Lines &sequence) {
    uint64_t start = 0;
    for (int lap = 0; lap < 3; ++lap) {
        start = fenced_cycles();
        uint64_t zero = 0;
        for (const char *line : sequence)
            zero = *reinterpret_cast<const volatile uint64_t *>(line + zero);
    }
    return static_cast<double>(fenced_cycles() - start) / reads;
}

/// All layouts use the same memory, which holds only zeros.
Json time_layouts(const std::vector<size_t> &ranks, const SliceMap &map, unsigned cpu,
                  Region region) {
    Samplers timed;
    for (const char *layout : {"packed", "scattered", "nearest", "banded", "farthest"}) {
        const Lines lines = lines_by_heat(layout, map, cpu, region);
        Lines sequence;
        for (const size_t rank : ranks)
            sequence.push_back(lines[rank]);
        timed.emplace_back(layout, [sequence] { return read_cycles(sequence); });
    }
    return interleave(timed, 5);
}

} // namespace

void hot_objects_command(const Arguments &arguments) {
    const auto cpu = arguments.get<unsigned>("cpu");
    const ScopedPin pin(cpu);
    SliceMap map = select_map(Machine::real(), {cpu});
    if (map.slices() == 0)
        throw Error("timing shows no slices on this machine, so nothing can be placed");
    Random random(random_seed());
    Json cases;
    for (const size_t bytes : arguments.list<size_t>("sizes")) {
        const Pages memory(bytes);
        map.classify(cpu, memory.region());
        refresh_order(Machine::real(), map, cpu);
        const auto time = [&](const char *name, const std::vector<size_t> &ranks) {
            cases.set(concat(name, ", ", bytes >> 10, " KiB"),
                      time_layouts(ranks, map, cpu, memory.region()));
        };
        time("tree", tree_searches(bytes / line_bytes, random));
        time("Zipf keys", popular_keys(bytes / line_bytes, random));
        map.forget(memory.region());
    }
    std::cout << cases << '\n';
}

} // namespace nearslice
