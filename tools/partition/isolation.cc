// A victim and a noisy neighbour take turns on one core, so they are sure to share a cache.
#include "base/clock.hh"
#include "base/error.hh"
#include "base/quantile.hh"
#include "base/random.hh"
#include "base/text.hh"
#include "heap/line_arena.hh"
#include "partition/commands.hh"
#include "partition/switchboard.hh"
#include "slice/probe.hh"
#include "slice/selection.hh"
#include "summary/summary.hh"

#include <nlohmann/json.hpp>

namespace nearslice {
namespace {

/// It follows several chains in random order, with the links in its own lines. A prefetcher would
/// carry a sequential pass into the victim's slice, and so would a table of addresses.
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
        std::array<void *, 8> places = _starts;
        for (size_t left = _steps; left > 0; --left)
            for (void *&at : places)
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

/// The victim's cycles for each line, after each of some passes of the neighbour.
double victim_cycles(const IsolationArm &arm, bool writes, const std::optional<Switchboard> &board,
                     Random &random) {
    const auto enter = [&](size_t who) {
        if (board && !board->enter(arm.classes[who]))
            throw Error("resctrl refused a switch: run as root");
    };
    enter(0);
    const Chase chase(arm.victim, random);
    Lines shuffled = arm.victim;
    random.shuffle(shuffled);
    chase.warm();
    std::vector<double> laps(3);
    for (double &lap : laps) {
        enter(1);
        arm.neighbour();
        enter(0);
        lap = writes ? store_lap(shuffled) : chase.lap();
    }
    return median(laps);
}

} // namespace

void isolation_command(unsigned cpu, unsigned l2_eighths) {
    const ScopedPin pin(cpu);
    const size_t victim_lines = l2_bytes() * l2_eighths / 8 / line_bytes;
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
    std::optional<Switchboard> board;
    try {
        // Two ways that are neither the inclusive nor the DDIO ones.
        const CatFacts &facts = board.emplace().facts();
        const WayMask two = way_run(2, 2);
        arms.push_back({"two ways",
                        packed,
                        anywhere,
                        {board->class_for(two), board->class_for(facts.all() & ~way_run(0, 4))}});
        result["cat_ways"] = format_hex(two);
    } catch (const Error &error) {
        board.reset();
        result["no_cat"] = error.what();
    }

    random.shuffle(arms);
    for (const IsolationArm &arm : arms)
        for (const bool writes : {false, true})
            result[writes ? "write" : "read"][arm.name] = victim_cycles(arm, writes, board, random);
    SliceMap after = arena.map();
    refresh_order(Machine::real(), after, cpu);
    result["nearest_held"] = contains(own, after.order(cpu).front());
    std::cout << result << '\n';
}

void memory_load_command(size_t bytes, bool sequential) {
    if (bytes == 0 || bytes > available_memory())
        throw InputError("that size is not available: give one like 4M");
    const Pages memory(round_up(bytes, page_bytes));
    const size_t lines = memory.region().bytes / line_bytes;
    Random random(1);
    for (size_t turn = 0;; ++turn)
        static_cast<void>(
            memory.as<volatile char>()[(sequential ? turn % lines : random.below(lines)) *
                                       line_bytes]);
}

} // namespace nearslice
