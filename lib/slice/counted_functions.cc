#include "slice/counted_functions.hh"

#include "base/error.hh"
#include "base/statistics.hh"
#include "slice/solver.hh"

#include <algorithm>
#include <set>

namespace nearslice {
namespace {

/// Asks the current CPU's counters for the slices of a region's lines, by physical address.
class Poller {
public:
    Poller(Machine &machine, std::unique_ptr<LookupCounters> counters, Region region)
        : _counters(std::move(counters)), _frames(machine.frames(region)) {
        for (size_t page = 0; page < _frames.size(); ++page)
            _pages[_frames[page]] = region.base + page * page_bytes;

        // These miss one of 64 slices once in 100,000 times.
        constexpr unsigned polls = 1024;
        Random random(1);
        for (unsigned poll = 0; poll < polls; ++poll)
            _in_use.insert(_counters->poll(region.base +
                                           random.below(region.bytes / line_bytes) * line_bytes));
    }

    unsigned slices() const { return _in_use.size(); }
    const std::vector<uint64_t> &frames() const { return _frames; }

    SliceOracle oracle() const {
        return [this](uint64_t physical) {
            const uint64_t offset = physical % page_bytes;
            const auto counter =
                _in_use.find(_counters->poll(_pages.at(physical - offset) + offset));
            return static_cast<unsigned>(std::distance(_in_use.begin(), counter));
        };
    }

private:
    std::unique_ptr<LookupCounters> _counters;
    std::vector<uint64_t> _frames;
    std::map<uint64_t, const char *> _pages;
    std::set<unsigned> _in_use;
};

/// Returns the physical address of each whole huge page among `frames`.
std::vector<uint64_t> extents_in(const std::vector<uint64_t> &frames) {
    constexpr size_t pages_per_extent = huge_page_bytes / page_bytes;
    std::vector<uint64_t> extents;
    for (size_t first = 0; first < frames.size(); first += pages_per_extent) {
        bool whole = frames[first] % huge_page_bytes == 0;
        for (size_t page = 1; page < pages_per_extent; ++page)
            whole &= frames[first + page] == frames[first] + page * page_bytes;
        if (whole)
            extents.push_back(frames[first]);
    }
    return extents;
}

SliceFunction solve(Machine &machine) {
    // Few pages would do, as the function is extended to others. More make it likely that one is
    // a huge page.
    constexpr size_t memory_bytes = size_t{64} << 20;
    std::unique_ptr<LookupCounters> counters = machine.open_counters();
    const Pages memory(memory_bytes);
    const Poller poller(machine, std::move(counters), memory.region());
    const std::vector<uint64_t> extents = extents_in(poller.frames());
    if (extents.empty())
        throw Error("solving needs contiguous memory: turn transparent huge pages on");
    const std::optional<SliceFunction> function =
        poller.slices() > 1 ? solve_function(poller.oracle(), poller.slices(), extents)
                            : std::nullopt;
    if (!function)
        throw Error("no linear or table function fits the counts");
    function->validate();
    return *function;
}

} // namespace

void CountedFunctions::adopt(unsigned cpu, SliceFunction function) {
    _by_node[_machine.node_of(cpu)] = std::move(function);
}

const SliceFunction &CountedFunctions::covering(unsigned cpu, Region region) {
    const int node = _machine.node_of(cpu);
    if (!_by_node.count(node))
        _by_node[node] = solve(_machine);
    SliceFunction &function = _by_node.at(node);
    const std::vector<uint64_t> frames = _machine.frames(region);
    if (std::all_of(frames.begin(), frames.end(),
                    [&](uint64_t frame) { return function.covers(frame); }))
        return function;

    const Poller poller(_machine, _machine.open_counters(), region);
    const std::optional<SliceFunction> extended =
        extend_function(function, poller.oracle(), frames);
    if (!extended)
        throw Error("the counts in other memory do not fit the function");
    return function = *extended;
}

} // namespace nearslice
