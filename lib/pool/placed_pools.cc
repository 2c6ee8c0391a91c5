#include "pool/placed_pools.hh"

#include "base/error.hh"
#include "slice/drift_monitor.hh"

#include <algorithm>

namespace nearslice {
namespace {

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

PlacedPools::PlacedPools(const PoolRequest &request, Placement placement, bool movable,
                         SliceMap &map)
    : _request(request), _placement(placement), _movable(movable), _map(map),
      _shape(request.format.shape(request.packet_offset)) {
    try {
        if (lay_out())
            for (const auto &[cpu, core] : _cores)
                make_pool(cpu);
    } catch (...) {
        release_arenas(); // the map must not go on knowing memory that is free
        throw;
    }
}

PlacedPools::~PlacedPools() {
    release_arenas();
}

rte_mempool *PlacedPools::pool(unsigned cpu) const {
    const Core &core = _cores.at(cpu);
    return core.in_slots ? core.in_slots->pool() : core.fixed.get();
}

size_t PlacedPools::bytes() const {
    size_t total = 0;
    for (const auto &[key, arena] : _arenas)
        total += arena->region().bytes;
    return total;
}

/// Returns whether the mbufs can be evenly spaced, without asking the map about each.
bool PlacedPools::is_even() const {
    return _placement.kind == Placement::stock || !_map.needs_classifier();
}

ObjectShape PlacedPools::object_shape() const {
    return _movable ? MovablePool::slot_shape(_shape, _map.slices()) : _shape;
}

EvenSpacing PlacedPools::spacing(unsigned cpu) const {
    if (_placement.kind == Placement::stock)
        return EvenSpacing::dense(_shape);
    const SliceSet slices = _placement.slices(_map.order(cpu));
    return EvenSpacing::in_slots(_shape, _map.slices(), members(slices).size() > 1);
}

/// A core that wants several slices makes an equal request for each.
std::vector<ObjectRequest> PlacedPools::requests_for(int arena) const {
    std::vector<ObjectRequest> requests;
    for (const auto &[cpu, mbufs] : _request.mbufs_by_cpu) {
        if (_cores.at(cpu).arena != arena)
            continue;
        const std::vector<unsigned> slices = members(_placement.slices(_map.order(cpu)));
        for (size_t i = 0; i < slices.size(); ++i)
            requests.push_back({cpu, (mbufs + i) / slices.size(), slices[i]});
    }
    return requests;
}

size_t PlacedPools::bytes_for(int arena) const {
    if (!is_even())
        return arena_bytes(_map, object_shape(), requests_for(arena));
    size_t bytes = 0;
    for (const auto &[cpu, mbufs] : _request.mbufs_by_cpu)
        if (_cores.at(cpu).arena == arena)
            bytes += spacing(cpu).max_bytes(mbufs);
    return bytes;
}

/// Returns false if classifying has replaced the map by its fallback, which needs other arenas.
bool PlacedPools::reserve_arenas(double allowance) {
    for (const auto &[cpu, mbufs] : _request.mbufs_by_cpu) {
        Core &core = _cores[cpu];
        core.socket = _request.socket_of(cpu);
        // Every core of an arena would have to time all of its lines.
        core.arena = _map.method() == Method::lines ? static_cast<int>(cpu) : core.socket;
    }
    const bool is_monitored = _movable && _map.method() != Method::simulated;
    const size_t min_bytes = is_monitored ? DriftMonitor::span_bytes() : 0;
    for (const auto &[cpu, core] : _cores) {
        if (!_arenas.count(core.arena)) {
            size_t mbufs = 0;
            for (const auto &[other, own] : _request.mbufs_by_cpu)
                mbufs += _cores.at(other).arena == core.arena ? own : 0;
            const auto bytes = static_cast<size_t>(allowance * bytes_for(core.arena));
            _arenas.emplace(core.arena, std::make_unique<Arena>(
                                            round_up(std::max(bytes, min_bytes), page_bytes),
                                            core.socket, concat(mbufs, " mbufs")));
        }
        if (!_map.classify_unless_replaced(cpu, arena(cpu)))
            return false;
    }
    return true;
}

/// The cores' pools follow one another, so that each keeps its stride.
void PlacedPools::lay_out_evenly(int arena) {
    const auto base = reinterpret_cast<uintptr_t>(_arenas.at(arena)->region().base);
    size_t start = 0;
    for (const auto &[cpu, mbufs] : _request.mbufs_by_cpu)
        if (Core &core = _cores.at(cpu); core.arena == arena) {
            core.offsets = spacing(cpu).offsets(base, start, mbufs);
            start += spacing(cpu).max_bytes(mbufs);
        }
}

bool PlacedPools::lay_out_by_slice(int arena) {
    const std::vector<ObjectRequest> wanted = requests_for(arena);
    const Region region = _arenas.at(arena)->region();
    const ArenaLayout computed = compute_layout(_map, reinterpret_cast<uintptr_t>(region.base),
                                                region.bytes, object_shape(), wanted);
    for (size_t i = 0; i < wanted.size(); ++i) {
        std::vector<size_t> &offsets = _cores.at(wanted[i].cpu).offsets;
        offsets.insert(offsets.end(), computed.offsets[i].begin(), computed.offsets[i].end());
        std::sort(offsets.begin(), offsets.end());
    }
    return computed.complete;
}

/// For a map that needs a classifier an arena's size is an estimate, and may fall short.
bool PlacedPools::lay_out() {
    for (const double allowance : {1.0, 1.5, 3.0}) {
        while (!reserve_arenas(allowance)) {
            release_arenas();
            if (_placement.kind != Placement::stock && _map.slices() == 0)
                return false;
        }
        bool complete = true;
        for (const auto &[key, arena] : _arenas) {
            if (!is_even())
                complete = complete && lay_out_by_slice(key);
            else if ((complete = complete && bytes_for(key) <= arena->region().bytes))
                lay_out_evenly(key);
        }
        if (complete)
            return true;
        release_arenas();
    }
    return false;
}

void PlacedPools::make_pool(unsigned cpu) {
    Core &core = _cores.at(cpu);
    const std::string name = _request.name.empty() ? unique_dpdk_name() : _request.name;
    const Arena &arena = *_arenas.at(core.arena);
    const size_t mbufs = core.offsets.size();
    core.target = std::make_unique<TargetSlices>(_placement.slices(_map.order(cpu)), mbufs);
    if (_placement.kind != Placement::stock && (_movable || is_even())) {
        core.in_slots = std::make_unique<MovablePool>(name, _request.format, _request.packet_offset,
                                                      arena, std::move(core.offsets), _map, cpu,
                                                      core.target->current(), core.socket);
        return;
    }
    core.fixed = make_pool_at(name, _request.format, mbufs, arena, core.offsets, core.socket);
    if (_placement.kind != Placement::stock)
        alternate_slices(core.fixed.get(), [&](const char *object) {
            return _map.slice_of(cpu, object + _shape.hot_byte);
        });
}

/// The pools go first, because they lie in the arenas.
void PlacedPools::release_arenas() {
    for (auto &[cpu, core] : _cores)
        core = {core.socket, core.arena, {}, {}, {}, {}};
    for (const auto &[key, arena] : _arenas)
        _map.forget(arena->region());
    _arenas.clear();
}

} // namespace nearslice
