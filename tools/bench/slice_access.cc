// One round of random reads and writes in one slice, beside contiguous memory.
#include "base/clock.hh"
#include "base/error.hh"
#include "bench/in_turns.hh"
#include "commands.hh"
#include "heap/line_arena.hh"
#include "slice/probe.hh"
#include "slice/selection.hh"

#include <deque>
#include <iostream>

namespace nearslice {

void slice_access_command(unsigned cpu, size_t bytes, bool each_slice) {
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
        reads.emplace_back(name, [chase = Chase(lines, random)] { return chase.settled_lap(); });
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

    Json result = {{"read", in_turns(reads, 3)}, {"write", in_turns(writes, 3)}};
    refresh_order(Machine::real(), map, cpu);
    result["nearest_held"] = map.order(cpu).front() == order.front();
    std::cout << result << '\n';
}

} // namespace nearslice
