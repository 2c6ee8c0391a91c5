#include "kvs/hot_area.hh"

#include "memory/trial.hh"
#include "slice/probe.hh"

namespace nearslice {

HotArea::HotArea(SliceMap map, unsigned cpu, size_t bytes, Placement placement)
    : _layout(placement) {
    refresh_order(Machine::real(), map, cpu);
    const size_t slices = members(placement.slices(map.order(cpu))).size();
    _arena.emplace(round_up(bytes * map.slices() / slices, page_bytes), local_socket(cpu),
                   "the hot items");
    map.survey(cpu, region());
    const size_t count = bytes / line_bytes;
    const auto lines_of = [&](Placement one) {
        return lines_in(map, cpu, region(), one.slices(map.order(cpu)), count);
    };

    if (placement.kind == Placement::automatic) {
        const std::vector<Placement> candidates = nearest_few(map.slices());
        const Pages dense(bytes);
        const Contest contest = hold_contest(candidates.size(), [&](size_t candidate) {
            const Lines placed = lines_of(candidates[candidate]);
            return placed.empty()
                       ? Trial{0, 0}
                       : run_trial(cpu, placed, first_lines(dense.region(), placed.size()));
        });
        _layout =
            contest.trial.wins() ? candidates[contest.candidate] : Placement{Placement::stock};
    }
    if (_layout.kind != Placement::stock)
        _lines = lines_of(_layout);
}

} // namespace nearslice
