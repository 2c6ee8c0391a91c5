// The timed loops of the experiments on single slices: their speed, and their use for isolation.
#include "base/clock.hh"
#include "base/error.hh"
#include "base/json.hh"
#include "base/statistics.hh"
#include "base/text.hh"
#include "command.hh"
#include "heap/line_arena.hh"
#include "interleave.hh"
#include "partition/class_switcher.hh"
#include "slice/probe.hh"

#include <deque>
#include <iostream>

namespace nearslice {

namespace {

/// Writes the last byte of each line in turn, and returns the cycles per line.
double store_lap(const Lines &lines) {
    const uint64_t start = fenced_cycles();
    for (volatile char *line : lines)
        line[line_bytes - 1] = 1;
    _mm_mfence();
    return static_cast<double>(fenced_cycles() - start) / static_cast<double>(lines.size());
}

/// A noisy neighbour, which follows several chains in random order with the links in its own lines.
/// A prefetcher would carry a sequential pass into the victim's slice, and so would a table of
/// addresses.
class Neighbour {
public:
    /// Neighbours that share lines use different words of them.
    Neighbour(Lines lines, unsigned word, Random &random) : _steps(lines.size() / _starts.size()) {
        random.shuffle(lines);
        for (size_t i = 0; i < lines.size(); ++i) {
            void **link = reinterpret_cast<void **>(lines[i]) + word;
            *link = std::exchange(_starts[i % _starts.size()], link);
        }
    }

    void pass() const {
        std::array<void *, 8> cursors = _starts;
        for (size_t left = _steps; left > 0; --left)
            for (void *&at : cursors)
                at = *static_cast<void *volatile *>(at);
    }

private:
    std::array<void *, 8> _starts{};
    size_t _steps;
};

struct IsolationArm {
    std::string name;
    Lines victim;
    std::function<void()> neighbour;
    std::array<unsigned, 2> classes{};
};

/// Returns the victim's cycles for each line, after a pass of the neighbour.
double victim_cycles(const IsolationArm &arm, bool writes,
                     const std::optional<ClassSwitcher> &switcher, Random &random) {
    const auto enter = [&](size_t who) {
        if (switcher && !switcher->enter(arm.classes[who]))
            throw Error("resctrl refused a switch: run as root");
    };
    enter(0);
    const PointerChase chase(arm.victim, random);
    Lines shuffled = arm.victim;
    random.shuffle(shuffled);
    chase.warm();
    enter(1);
    arm.neighbour();
    enter(0);
    return writes ? store_lap(shuffled) : chase.lap();
}

} // namespace

/// Times random reads and writes in the nearest slice, or in each, beside contiguous memory. The
/// slices are named by rank, from 1.
void slice_access_command(const Arguments &arguments) {
    const auto cpu = arguments.get<unsigned>("cpu");
    const auto bytes = arguments.get<uint64_t>("bytes");
    const bool each_slice = arguments.get<bool>("each-slice");
    const ScopedPin pin(cpu);
    SliceMap found = select_map(Machine::real(), {cpu});
    const size_t room = round_up(std::max(found.slices(), 1U) * bytes * 9 / 8, huge_page_bytes);
    const LineArena arena(std::move(found), room, 0);
    if (arena.zones().empty())
        throw Error("timing shows no slices on this machine, so nothing can be placed");
    SliceMap map = arena.map();
    refresh_order(Machine::real(), map, cpu);
    const std::vector<unsigned> order = map.order(cpu);

    Random random(fenced_cycles());
    Samplers reads;
    Samplers writes;
    const auto add = [&](const std::string &name, Lines lines) {
        reads.emplace_back(name,
                           [chase = PointerChase(lines, random)] { return chase.settled_lap(); });
        random.shuffle(lines);
        writes.emplace_back(name, [lines] {
            for (int warm_up = 0; warm_up < 8; ++warm_up)
                store_lap(lines);
            return store_lap(lines);
        });
    };
    std::deque<Pages> dense;
    for (const char *name : {"contiguous", "contiguous, again"})
        add(name, first_lines(dense.emplace_back(round_up(bytes, huge_page_bytes)).region(),
                              bytes / line_bytes));
    for (size_t rank = 0; rank < (each_slice ? order.size() : 1); ++rank)
        add(concat(rank + 1), lines_in(map, cpu, arena.zones()[0].region,
                                       SliceSet{1} << order[rank], bytes / line_bytes));

    Json result = {{"read", interleave(reads, 3)}, {"write", interleave(writes, 3)}};
    refresh_order(Machine::real(), map, cpu);
    result.set("nearest_held", map.order(cpu).front() == order.front());
    std::cout << result << '\n';
}

/// Times a victim beside a noisy neighbour. They take turns on one core, so that they are sure to
/// share a cache. The victim's size is given in eighths of L2.
void isolation_command(const Arguments &arguments) {
    const auto cpu = arguments.get<unsigned>("cpu");
    const ScopedPin pin(cpu);
    const size_t victim_lines = l2_bytes() * arguments.get<unsigned>("eighths") / 8 / line_bytes;
    const LineArena arena(select_map(Machine::real(), {cpu}), 2 * llc_bytes(), 0);
    const Pages dense(victim_lines * line_bytes);
    Json result = {{"slices", arena.zones().empty() ? 0 : arena.map().slices()},
                   {"victim_bytes", victim_lines * line_bytes},
                   {"neighbour_bytes", 2 * llc_bytes()},
                   {"no_cat", ""},
                   {"cat_ways", ""}};
    if (arena.zones().empty())
        return static_cast<void>(std::cout << result << '\n');

    const Region region = arena.zones()[0].region;
    const SliceSet own = Placement{Placement::nearest}.slices(arena.map().order(cpu));
    Random random(steady_ns());
    const Lines other_lines = lines_in(arena.map(), cpu, region, ~own, SIZE_MAX);
    const auto others = [one = Neighbour(other_lines, 1, random)] { one.pass(); };
    const auto anywhere = [one = Neighbour(first_lines(region, other_lines.size()), 2, random)] {
        one.pass();
    };
    const uint64_t start = fenced_cycles();
    others();
    // What the victim loses to this, it loses to other tenants of the machine.
    const auto idle = [cycles = fenced_cycles() - start] {
        for (const uint64_t until = fenced_cycles() + cycles; fenced_cycles() < until;) {
        }
    };
    const Lines placed = lines_in(arena.map(), cpu, region, own, victim_lines);
    const Lines packed = first_lines(dense.region(), placed.size());
    std::vector<IsolationArm> arms = {{"alone", packed, [] {}},
                                      {"idle neighbour", packed, idle},
                                      {"no isolation", packed, anywhere},
                                      {"no isolation, again", packed, anywhere},
                                      {"one slice", placed, others}};
    std::optional<ClassSwitcher> switcher;
    try {
        // Two ways that are neither the inclusive nor the DDIO ones.
        const CatCapabilities &capabilities = switcher.emplace().capabilities();
        const WayMask two = way_run(2, 2);
        arms.push_back(
            {"two ways",
             packed,
             anywhere,
             {switcher->class_for(two), switcher->class_for(capabilities.all() & ~way_run(0, 4))}});
        result.set("cat_ways", format_hex(two));
    } catch (const Error &error) {
        switcher.reset();
        result.set("no_cat", error.what());
    }

    for (const bool writes : {false, true}) {
        Samplers timed;
        for (const IsolationArm &arm : arms)
            timed.emplace_back(arm.name,
                               [&] { return victim_cycles(arm, writes, switcher, random); });
        result.set(writes ? "write" : "read", interleave(timed));
    }
    SliceMap after = arena.map();
    refresh_order(Machine::real(), after, cpu);
    result.set("nearest_held", contains(own, after.order(cpu).front()));
    std::cout << result << '\n';
}

} // namespace nearslice
