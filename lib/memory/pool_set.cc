#include "memory/pool_set.hh"

#include "base/error.hh"
#include "memory/trial.hh"

#include <cmath>

namespace nearslice {

PoolSet::PoolSet(PoolRequest request, SliceMap &map)
    : _request(std::move(request)), _map(map),
      _shape(_request.format.shape(_request.packet_offset)) {
    Deal dealt;
    if (_request.placement != Placement::stock && !map.slices()) {
        _reason = "timing shows no slices on this machine";
        dealt = lay_out(Placement::stock);
    } else if (_request.placement == Placement::automatic) {
        dealt = lay_out_the_faster();
    } else {
        dealt = lay_out(_request.placement);
    }

    auto offsets = dealt.offsets.begin();
    for (const auto &[cpu, mbufs] : _request.mbufs_by_cpu)
        _pools[cpu] = make_pool_at(_request.name.empty() ? unique_dpdk_name() : _request.name,
                                   _request.format, *_arena, *offsets++, _request.socket);
}

PoolSet::~PoolSet() {
    _pools.clear();
    release_arena();
}

std::vector<Demand> PoolSet::demands(Placement placement) const {
    std::vector<Demand> demands;
    for (const auto &[cpu, mbufs] : _request.mbufs_by_cpu) {
        demands.push_back({cpu, mbufs, std::nullopt});
        if (placement != Placement::stock)
            demands.back().slice = target_slice(_map, cpu, placement);
    }
    return demands;
}

Deal PoolSet::deal_arena(Placement placement) const {
    const Region region = _arena->region();
    return deal(_map, reinterpret_cast<uintptr_t>(region.base), region.bytes, _shape,
                demands(placement));
}

Deal PoolSet::lay_out(Placement placement) {
    size_t total = 0;
    for (const auto &[cpu, mbufs] : _request.mbufs_by_cpu)
        total += mbufs;
    _placement = placement;
    // Only an estimate can fall short. Every page has lines in every band, so more always helps.
    for (size_t bytes = arena_bytes(_map, _shape, demands(placement));;
         bytes = round_up(bytes + bytes / 4, page_bytes)) {
        release_arena();
        _arena = std::make_unique<Arena>(bytes, _request.socket, concat(total, " mbufs"));
        for (const auto &[cpu, mbufs] : _request.mbufs_by_cpu)
            _map.survey(cpu, _arena->region());
        if (Deal dealt = deal_arena(placement); dealt.complete)
            return dealt;
    }
}

Deal PoolSet::lay_out_the_faster() {
    constexpr double least_gain_percent = 2;
    Deal placed = lay_out(Placement::nearest);
    const double gain = trial_gain_percent(_arena->region(), _shape, demands(Placement::nearest),
                                           placed, deal_arena(Placement::stock));
    _reason =
        concat("at this pool size, headers in the nearest slice took ", std::lround(std::abs(gain)),
               gain < 0 ? "% more" : "% less", " time to read than stock ones");
    return gain >= least_gain_percent ? placed : lay_out(Placement::stock);
}

void PoolSet::release_arena() {
    if (_arena)
        _map.forget(_arena->region());
    _arena.reset();
}

} // namespace nearslice
