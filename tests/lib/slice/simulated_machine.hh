// A machine with a known slice function behind noisy timing and noisy counters.
#pragma once

#include "base/cpu.hh"
#include "base/error.hh"
#include "base/statistics.hh"
#include "slice/function.hh"
#include "slice/machine.hh"

#include <cmath>
#include <filesystem>
#include <numeric>
#include <unordered_map>

namespace nearslice {

/// The built-in functions, and every published table that the public data has.
inline std::vector<SliceFunction> published_functions() {
    std::vector<SliceFunction> functions = builtin_functions();
    const char *data = getenv("NEARSLICE_DATA");
    std::error_code absent;
    for (const auto &entry : std::filesystem::recursive_directory_iterator(
             concat(data ? data : "absent", "/slice-tables"), absent)) {
        std::string path = entry.path();
        const size_t masks_at = path.find("PermSelectMasks");
        if (masks_at != std::string::npos)
            functions.push_back(
                import_function(path, std::string(path).replace(masks_at, 15, "BaseSequence")));
        else if (path.find("14900K") != std::string::npos)
            functions.push_back(import_function(path, ""));
    }
    return functions;
}

/// Slices lie on a ring, or a mesh if there are over twelve, with CPU n beside slice n. A load
/// takes 70 cycles and 2 for each hop there and back. Noise: 3 cycles of jitter, a counter that
/// moves in twos, up to 12 cycles that depend on the page, 3% of hits in L2, 3% of misses, and
/// interrupts. It keeps the time that its measurements would take on a 2.5 GHz server.
class SimulatedMachine : public Machine {
public:
    explicit SimulatedMachine(SliceFunction truth) : _truth(std::move(truth)) {}

    bool guest = true; ///< a guest's pages are shuffled; on bare metal, huge pages are whole
    bool root = true;
    bool has_counters = false;
    double cycles_per_hop = 4;
    double busy_polls = 0.1; ///< the share of polls in which other traffic floods a counter
    uint64_t lowest_frame = 0;
    unsigned threads_per_core = 1;
    std::string name = "simulated";

    bool pair_prefetcher = false; ///< a load also brings the other line of its pair into L2
    bool non_inclusive = false;   ///< the last-level cache drops 30% of the lines that L2 evicts
    bool scattered = false;       ///< huge pages come in runs of 16, each from anywhere in a node
    unsigned sockets = 1;         ///< CPU numbers alternate between the nodes
    unsigned clusters =
        1; ///< nodes in a socket; each has the function's slices, and their counters

    size_t timed_lines = 0;
    double seconds = 0;

    /// Turns on all that makes a two-socket Xeon hard to measure.
    void become_xeon() {
        pair_prefetcher = non_inclusive = scattered = true;
        sockets = clusters = 2;
    }

    double latency(unsigned cpu, unsigned slice) const {
        const int count = static_cast<int>(_truth.slices);
        const int from = static_cast<int>(core_of(cpu) / nodes()) % count;
        const int to = static_cast<int>(slice);
        const int width = static_cast<int>(std::ceil(std::sqrt(count)));
        const double hops =
            count <= 12 ? std::min(std::abs(from - to), count - std::abs(from - to))
                        : std::abs(from % width - to % width) + std::abs(from / width - to / width);
        return 70 + cycles_per_hop * hops;
    }

    /// The line is in the memory of the last CPU that ran.
    unsigned slice_of(const void *line) const { return _truth.slice_of(physical(line)); }

    std::string identity() const override { return name; }
    bool is_guest() const override { return guest; }
    unsigned core_of(unsigned cpu) const override { return cpu / threads_per_core; }
    int node_of(unsigned cpu) const override { return static_cast<int>(core_of(cpu) % nodes()); }

    void run_on(unsigned cpu, const std::function<void()> &work) override {
        _cpu = cpu;
        work();
    }

    OffsetProfile time_offsets(int rounds) override {
        constexpr int pages = 2048;
        constexpr int laps = 9;
        seconds += rounds * laps * pages * lines_per_page * latency(_cpu, 0) / hertz;
        OffsetProfile profile(lines_per_page);
        for (int page = 0; page < pages; ++page) {
            const uint64_t frame = _random.below(1 << 24) * page_bytes;
            for (size_t line = 0; line < lines_per_page; ++line)
                profile[line] += (latency(_cpu, _truth.slice_of(frame + line * line_bytes)) +
                                  3 * _jitter(_engine)) /
                                 pages;
        }
        return profile;
    }

    std::vector<double> time_loads(Region chunk, const std::vector<uint32_t> &order) override {
        timed_lines += order.size();
        seconds += eviction_seconds;
        const double hits_below = non_inclusive ? 0.67 : 0.94;
        std::vector<bool> prefetched(chunk.bytes / line_bytes);
        std::vector<double> cycles;
        for (const uint32_t index : order) {
            const char *line = chunk.base + index * line_bytes;
            const double luck = _random.fraction();
            const double load = prefetched[index] || luck > 0.97 ? 14
                                : luck < 0.0001                  ? 20000
                                : luck < hits_below              ? latency(_cpu, slice_of(line))
                                                                 : 250;
            prefetched[index ^ 1] = pair_prefetcher;
            seconds += (load + fence_cycles) / hertz;
            const auto page_effect =
                static_cast<double>(scramble(physical(line) / page_bytes) % 13);
            cycles.push_back(2 * std::round((24 + load + page_effect + 3 * _jitter(_engine)) / 2));
        }
        return cycles;
    }

    /// The true gain, without noise.
    Verification verify(SliceMap &map, unsigned cpu) override {
        const Pages pages(16 * page_bytes);
        const Region region = pages.region();
        map.classify(cpu, region);
        std::array<double, 2> cycles{}; // of all lines, and of the nearest
        double nearest = 0;
        for (const char *line = region.base; line < region.base + region.bytes;
             line += line_bytes) {
            const bool is_nearest = map.slice_of(cpu, line) == map.order(cpu).front();
            cycles[0] += latency(cpu, slice_of(line)) * line_bytes / region.bytes;
            cycles[1] += is_nearest ? latency(cpu, slice_of(line)) : 0;
            nearest += is_nearest;
        }
        map.forget(region);
        return {100 * (1 - cycles[1] / nearest / cycles[0]), {}};
    }

    std::vector<uint64_t> frames(Region region) const override {
        if (!root)
            throw Error("frames are hidden");
        std::vector<uint64_t> frames;
        for (size_t at = 0; at < region.bytes; at += page_bytes)
            frames.push_back(physical(region.base + at));
        return frames;
    }

    std::unique_ptr<LookupCounters> open_counters() override {
        if (!has_counters)
            throw Error("no PMU");
        return std::make_unique<Counters>(*this);
    }

private:
    static constexpr double hertz = 2.5e9;
    static constexpr double fence_cycles = 80;
    static constexpr double eviction_seconds = 400e-6;
    static constexpr double touch_seconds = 250e-9;
    static constexpr double counter_read_seconds = 5e-6;

    unsigned nodes() const { return sockets * clusters; }

    /// Those of the socket on which they were opened. The second socket numbers them backwards.
    class Counters : public LookupCounters {
    public:
        explicit Counters(SimulatedMachine &machine)
            : _machine(machine), _node(machine.node_of(machine._cpu)) {}
        unsigned slices() const { return _machine._truth.slices * _machine.clusters; }

        std::vector<uint64_t> lookups(const char *line, unsigned touches) override {
            Random &random = _machine._random;
            std::vector<uint64_t> counts(slices());
            for (uint64_t &count : counts)
                count = random.below(80);
            const unsigned counter =
                _machine.slice_of(line) * _machine.clusters + _node % _machine.clusters;
            counts[_node < _machine.clusters ? counter : slices() - 1 - counter] += touches;
            _machine.seconds += touches * touch_seconds + 2 * slices() * counter_read_seconds;
            if (random.fraction() < _machine.busy_polls)
                counts[random.below(slices())] += random.below(3000);
            return counts;
        }

    private:
        SimulatedMachine &_machine;
        unsigned _node;
    };

    static uint64_t scramble(uint64_t value) {
        value = (value ^ value >> 31) * 0x9e3779b97f4a7c15;
        return (value ^ value >> 29) * 0xbf58476d1ce4e5b9 >> 20;
    }

    /// The nodes share 64 GiB. Huge pages are numbered as first seen, so runs do not depend on
    /// mmap.
    uint64_t physical(const void *address) const {
        const auto virtual_address = reinterpret_cast<uintptr_t>(address);
        const unsigned node = node_of(_cpu);
        const uint64_t number = _huge_pages
                                    .try_emplace(virtual_address / huge_page_bytes * nodes() + node,
                                                 _huge_pages.size() + 1)
                                    .first->second;
        const uint64_t steady = number * huge_page_bytes + virtual_address % huge_page_bytes;
        const uint64_t node_bytes = (uint64_t{1} << 36) / nodes();
        const uint64_t start = lowest_frame + node * node_bytes;
        const uint64_t unit = guest       ? page_bytes
                              : scattered ? 16 * huge_page_bytes
                                          : huge_page_bytes;
        return start + scramble(steady / unit) % (node_bytes / unit) * unit + steady % unit;
    }

    SliceFunction _truth;
    mutable std::unordered_map<uintptr_t, uint64_t> _huge_pages;
    unsigned _cpu = 0;
    Random _random{1};
    std::mt19937 _engine{1};
    std::normal_distribution<double> _jitter;
};

} // namespace nearslice
