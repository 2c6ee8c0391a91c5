#include "pool/pool_set.hh"

#include "base/error.hh"
#include "slice/calibration.hh"
#include "slice/machine.hh"

#include <algorithm>
#include <cmath>
#include <set>

namespace nearslice {
namespace {

constexpr Placement stock{Placement::stock};

/// Fewer slices are nearer; more leave the pool more of L1, L2 and the last-level cache.
std::vector<Placement> auto_candidates(unsigned slices) {
    const std::set<unsigned> counts = {1, slices / 4, slices / 2, slices * 5 / 8, slices * 3 / 4};
    std::vector<Placement> candidates;
    for (const unsigned count : counts)
        if (count > 0)
            candidates.push_back({Placement::nearest, count});
    return candidates;
}

std::string against_stock(double gain_percent) {
    return concat(std::lround(std::abs(gain_percent)), gain_percent < 0 ? "% more" : "% less");
}

/// Only the mbufs at the front of a pool may ever circulate, so the slices must alternate there.
void alternate_slices(rte_mempool *pool, const std::function<unsigned(const char *)> &slice_of) {
    std::map<unsigned, std::vector<void *>> by_slice;
    for (void *mbuf = nullptr; rte_mempool_generic_get(pool, &mbuf, 1, nullptr) == 0;)
        by_slice[slice_of(static_cast<char *>(mbuf) - pool->header_size)].push_back(mbuf);
    for (size_t turn = 0, left = pool->size; left > 0; ++turn)
        for (auto &[slice, mbufs] : by_slice)
            if (turn < mbufs.size()) {
                rte_mempool_generic_put(pool, &mbufs[turn], 1, nullptr);
                --left;
            }
}

} // namespace

PoolSet::PoolSet(PoolRequest request, SliceMap &map)
    : _request(std::move(request)), _map(map),
      _shape(_request.format.shape(_request.packet_offset)), _placement(_request.placement) {
    for (const auto &[cpu, mbufs] : _request.mbufs_by_cpu) {
        Core &core = _cores[cpu];
        core.socket = _request.socket_of(cpu);
        // Every core of an arena would have to time all of its lines.
        core.arena = _map.method() == Method::lines ? static_cast<int>(cpu) : core.socket;
    }

    std::optional<Layout> layout = lay_out_requested();
    if (!layout) {
        _placement = stock;
        layout = lay_out(stock, _shape);
    }
    _why_fixed = why_no_drift();
    if (_why_fixed.empty() && !(layout = lay_out_slots())) {
        _placement = stock;
        _why_fixed = why_no_drift();
        layout = lay_out(stock, _shape);
    }
    make_pools(layout.value());
}

PoolSet::~PoolSet() {
    _cores.clear();
    release_arenas();
}

rte_mempool *PoolSet::pool(unsigned cpu) const {
    const Core &core = _cores.at(cpu);
    return core.follower ? core.follower->pool() : core.fixed_pool.get();
}

size_t PoolSet::bytes() const {
    size_t total = 0;
    for (const auto &[key, arena] : _arenas)
        total += arena->region().bytes;
    return total;
}

/// A core that wants several slices makes an equal request for each.
std::vector<ObjectRequest> PoolSet::requests_for(int arena, Placement placement) const {
    std::vector<ObjectRequest> requests;
    for (const auto &[cpu, mbufs] : _request.mbufs_by_cpu) {
        if (_cores.at(cpu).arena != arena)
            continue;
        if (placement.kind == Placement::stock) {
            requests.push_back({cpu, mbufs, std::nullopt});
            continue;
        }
        const std::vector<unsigned> slices = members(placement.slices(_map.order(cpu)));
        for (size_t i = 0; i < slices.size(); ++i)
            requests.push_back({cpu, (mbufs + i) / slices.size(), slices[i]});
    }
    return requests;
}

std::optional<PoolSet::Layout> PoolSet::lay_out_arenas(Placement placement,
                                                       const ObjectShape &shape) const {
    Layout layout;
    for (const auto &[key, arena] : _arenas) {
        const std::vector<ObjectRequest> wanted = requests_for(key, placement);
        const Region region = arena->region();
        const ArenaLayout computed = compute_layout(_map, reinterpret_cast<uintptr_t>(region.base),
                                                    region.bytes, shape, wanted);
        if (!computed.complete || wanted.empty())
            return std::nullopt;
        for (size_t i = 0; i < wanted.size(); ++i) {
            std::vector<size_t> &offsets = layout[wanted[i].cpu];
            offsets.insert(offsets.end(), computed.offsets[i].begin(), computed.offsets[i].end());
            std::sort(offsets.begin(), offsets.end());
        }
    }
    return layout;
}

std::optional<PoolSet::Layout> PoolSet::lay_out(Placement placement, const ObjectShape &shape,
                                                size_t min_bytes) {
    // For a map that needs a classifier the size is an estimate, and may fall short.
    for (const double allowance : {1.0, 1.5, 3.0}) {
        release_arenas();
        for (const auto &[cpu, core] : _cores) {
            std::unique_ptr<Arena> &arena = _arenas[core.arena];
            if (!arena) {
                const std::vector<ObjectRequest> wanted = requests_for(core.arena, placement);
                size_t mbufs = 0;
                for (const ObjectRequest &one : wanted)
                    mbufs += one.objects;
                const auto bytes = std::max(
                    min_bytes, static_cast<size_t>(allowance * arena_bytes(_map, shape, wanted)));
                arena = std::make_unique<Arena>(round_up(bytes, page_bytes), core.socket,
                                                concat(mbufs, " mbufs"));
            }
            _map.classify(cpu, arena->region());
        }
        if (std::optional<Layout> layout = lay_out_arenas(placement, shape))
            return layout;
    }
    _reason = "the slice map does not cover the pools' memory";
    return std::nullopt;
}

std::optional<PoolSet::Layout> PoolSet::lay_out_requested() {
    if (_placement.kind == Placement::stock)
        return std::nullopt;
    if (!_map.slices()) {
        _reason = "timing shows no slices on this machine";
        return std::nullopt;
    }
    return _placement.kind == Placement::automatic ? lay_out_the_fastest()
                                                   : lay_out(_placement, _shape);
}

std::optional<PoolSet::Layout> PoolSet::lay_out_the_fastest() {
    if (!lay_out({Placement::nearest}, _shape)) // the sparsest, so that all the others fit too
        return std::nullopt;
    const auto header_lines = [&](const Layout &layout, unsigned cpu) {
        char *base = _arenas.at(_cores.at(cpu).arena)->region().base;
        Lines lines;
        for (const size_t offset : layout.at(cpu))
            lines.push_back(base + (offset + _shape.hot_byte) / line_bytes * line_bytes);
        return lines;
    };
    const Layout dense = lay_out_arenas(stock, _shape).value();
    const std::vector<Placement> candidates = auto_candidates(_map.slices());
    const auto [best, gain] = calibrate_layout(candidates.size(), [&](size_t candidate) {
        const std::optional<Layout> layout = lay_out_arenas(candidates[candidate], _shape);
        if (!layout)
            return LayoutGain{-100, -100};
        LayoutGain worst;
        for (const auto &[cpu, core] : _cores)
            worst.include(
                measure_layout(cpu, header_lines(*layout, cpu), header_lines(dense, cpu)));
        return worst;
    });

    _placement = candidates[best];
    _reason = concat(gain.wins() ? "" : "no layout won; ", "at this pool size ", _placement.name(),
                     " took ", against_stock(gain.llc_gain),
                     " time than stock to read headers from the LLC, and ",
                     against_stock(gain.reread_gain), " to read them again");
    if (!gain.wins())
        _placement = stock;
    // A smaller arena for stock is not worth classifying again.
    return gain.wins() || _map.needs_classifier() ? lay_out_arenas(_placement, _shape)
                                                  : std::nullopt;
}

/// Lays out slots in which mbufs can move, in arenas that are large enough for a DriftMonitor.
std::optional<PoolSet::Layout> PoolSet::lay_out_slots() {
    const ObjectShape slot = MovablePool::slot_shape(_shape, _map.slices());
    const size_t monitored = _map.method() == Method::simulated ? 0 : DriftMonitor::span_bytes();
    const bool classified = _map.needs_classifier() &&
                            std::all_of(_arenas.begin(), _arenas.end(), [&](const auto &arena) {
                                return arena.second->region().bytes >= monitored;
                            });
    const std::optional<Layout> layout =
        classified ? lay_out_arenas(_placement, slot) : std::nullopt;
    return layout ? layout : lay_out(_placement, slot, monitored);
}

std::string PoolSet::why_no_drift() const {
    if (_request.for_secondaries)
        return "another process polls the queues";
    if (_request.drift == Drift::off)
        return "it is turned off";
    if (_placement.kind == Placement::stock || _placement.kind == Placement::listed)
        return "this layout does not depend on where the core is";
    if (_map.origin().function)
        return "this map is of bare metal, where cores do not move";
    if (_request.drift == Drift::automatic &&
        (_map.method() == Method::simulated || !Machine::real().is_guest()))
        return "cores move only in a guest";
    return "";
}

void PoolSet::make_pools(const Layout &layout) {
    for (auto &[cpu, core] : _cores) {
        const std::string name = _request.name.empty() ? unique_dpdk_name() : _request.name;
        const Arena &arena = *_arenas.at(core.arena);
        const std::vector<size_t> &offsets = layout.at(cpu);
        core.target =
            std::make_unique<TargetSlices>(_placement.slices(_map.order(cpu)), offsets.size());
        if (!_why_fixed.empty()) {
            core.fixed_pool =
                make_pool_at(name, _request.format, offsets.size(), arena, offsets, core.socket);
            if (_placement.kind != Placement::stock)
                alternate_slices(core.fixed_pool.get(), [&, &cpu = cpu](const char *object) {
                    return _map.slice_of(cpu, object + _shape.hot_byte);
                });
            continue;
        }
        auto pool =
            std::make_unique<MovablePool>(name, _request.format, _request.packet_offset, arena,
                                          offsets, _map, cpu, core.target->current(), core.socket);
        std::optional<DriftMonitor> monitor;
        if (_map.method() != Method::simulated)
            monitor.emplace(_map, cpu, arena.region().base);
        core.follower = std::make_unique<DriftFollower>(std::move(pool), _placement, *core.target,
                                                        std::move(monitor));
    }
}

void PoolSet::release_arenas() {
    for (const auto &[key, arena] : _arenas)
        if (arena)
            _map.forget(arena->region());
    _arenas.clear();
}

Json summary(const PoolSet &pools) {
    const bool placed = pools.placement().kind != Placement::stock;
    Json cores = Json::array();
    for (const auto &[cpu, mbufs] : pools.request().mbufs_by_cpu) {
        const DriftFollower *follower = pools.follower(cpu);
        cores.push_back({{"cpu", cpu},
                         {"name", std::string(pools.pool(cpu)->name)},
                         {"mbufs", mbufs},
                         {"slices", members(placed ? pools.target(cpu).current() : 0)},
                         {"moves", pools.target(cpu).moves()},
                         {"drift_cost", follower ? follower->cost() : 0}});
    }
    return {{"requested", pools.request().placement.name()},
            {"layout", pools.placement().name()},
            {"reason", pools.reason()},
            {"follows_drift", pools.why_fixed().empty()},
            {"why_fixed", pools.why_fixed()},
            {"bytes", pools.bytes()},
            {"pools", cores},
            {"map", summary(pools.map())}};
}

} // namespace nearslice
