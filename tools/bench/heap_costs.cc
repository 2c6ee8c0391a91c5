// What allocating costs, and what a sparse layout gains and loses, taken apart.
#include "base/clock.hh"
#include "base/error.hh"
#include "bench/in_turns.hh"
#include "bench/peer_allocators.hh"
#include "commands.hh"
#include "heap/line_arena.hh"
#include "slice/selection.hh"
#include "summary/summary.hh"

#include <iostream>
#include <nlohmann/json.hpp>

namespace nearslice {
namespace {

/// Allocates `live` blocks and frees them, again and again.
double cycles_per_pair(const AllocatorArm &arm, size_t live) {
    constexpr size_t pairs = 200'000;
    std::vector<void *> blocks(live);
    const uint64_t start = fenced_cycles();
    for (size_t done = 0; done < pairs; done += live) {
        for (void *&block : blocks)
            *static_cast<volatile char *>(block = arm.allocate(arm.self, line_bytes)) = 1;
        for (void *block : blocks)
            arm.release(arm.self, block, line_bytes);
    }
    return static_cast<double>(fenced_cycles() - start) / pairs;
}

Json pair_costs() {
    AllocatorArms arms = peer_allocators();
    Heap automatic;
    Heap nearest({"nearest"});
    arms["auto"] = arm_of(automatic);
    arms["nearest"] = arm_of(nearest);
    Json costs;
    for (const size_t live : {1, 100, 10'000}) {
        Samplers timed;
        for (const auto &[name, arm] : arms)
            timed.emplace_back(name, [&one = arm, live] { return cycles_per_pair(one, live); });
        costs[concat(live)] = in_turns(timed);
    }
    return costs;
}

/// "sparse" has as many pages as one slice needs and every slice, so it shows the TLB's part.
Json layouts(unsigned cpu) {
    const SliceMap found = select_map(Machine::real(), {cpu});
    const LineArena arena(found, LineArena::usual_bytes(found), 0);
    if (arena.zones().empty())
        throw Error("timing shows no slices on this machine, so nothing can be placed");
    const Region region = arena.zones()[0].region;
    const Evictor evictor;
    Random random(1);
    Json all;
    for (const size_t bytes : {l2_bytes() / 2, l2_bytes(), 2 * l2_bytes()}) {
        const auto in = [&](Placement::Kind kind) {
            return lines_in(arena.map(), cpu, region,
                            Placement{kind}.slices(arena.map().order(cpu)), bytes / line_bytes);
        };
        const Lines nearest = in(Placement::nearest);
        Lines sparse = first_lines(region, (nearest.back() - region.base) / line_bytes);
        random.shuffle(sparse);
        sparse.resize(nearest.size());
        const std::map<std::string, Chase> chases = {
            {"dense", {first_lines(region, nearest.size()), random, 0}},
            {"sparse", {sparse, random, 1}},
            {"nearest", {nearest, random, 2}},
            {"farthest", {in(Placement::farthest), random, 3}}};
        Samplers timed;
        for (const auto &[name, chase] : chases) {
            timed.emplace_back(name + " from the LLC",
                               [&, &one = chase] { return evictor.llc_lap(one); });
            timed.emplace_back(name, [&one = chase] { return one.settled_lap(); });
        }
        all[concat(bytes)] = in_turns(timed);
    }
    return all;
}

} // namespace

void heap_costs_command(unsigned cpu) {
    const ScopedPin pin(cpu);
    std::cout << Json{{"l2_bytes", l2_bytes()},
                      {"llc_bytes", llc_bytes()},
                      {"pairs", pair_costs()},
                      {"layouts", layouts(cpu)}}
              << '\n';
}

} // namespace nearslice
