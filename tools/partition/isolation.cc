// A victim and a noisy neighbour take turns on one core, so they are sure to share a cache.
#include "base/clock.hh"
#include "base/error.hh"
#include "base/quantile.hh"
#include "base/random.hh"
#include "base/text.hh"
#include "heap/line_arena.hh"
#include "partition/commands.hh"
#include "partition/switchboard.hh"
#include "slice/selection.hh"
#include "summary/summary.hh"

#include <nlohmann/json.hpp>

namespace nearslice {
namespace {

struct IsolationArm {
    std::string name;
    Lines victim;
    Lines neighbour;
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
    std::vector<double> laps(5);
    for (double &lap : laps) {
        enter(1);
        for (volatile char *line : arm.neighbour)
            line[line_bytes - 1] = 1;
        enter(0);
        const uint64_t start = fenced_cycles();
        if (writes)
            for (volatile char *line : shuffled)
                line[line_bytes - 1] = 1;
        else
            chase.lap();
        _mm_mfence();
        lap = static_cast<double>(fenced_cycles() - start) / static_cast<double>(shuffled.size());
    }
    return median(laps);
}

} // namespace

void isolation_command(unsigned cpu, unsigned rounds, unsigned l2_eighths) {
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
    const Lines others = lines_in(arena.map(), cpu, region, ~own, SIZE_MAX);
    const Lines anywhere = first_lines(region, others.size());
    const Lines placed = lines_in(arena.map(), cpu, region, own, victim_lines);
    const Lines packed = first_lines(dense.region(), placed.size());
    std::vector<IsolationArm> arms = {{"alone", packed, {}},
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

    Random random(steady_ns());
    for (unsigned round = 0; round < rounds; ++round) {
        random.shuffle(arms);
        for (const IsolationArm &arm : arms)
            for (const bool writes : {false, true})
                result["cycles"][writes ? "write" : "read"][arm.name].push_back(
                    victim_cycles(arm, writes, board, random));
    }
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
