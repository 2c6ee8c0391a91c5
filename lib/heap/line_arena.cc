#include "heap/line_arena.hh"

#include "base/cpu.hh"
#include "base/error.hh"

#include <algorithm>
#include <cstring>
#include <sys/resource.h>

namespace nearslice {
namespace {

std::map<unsigned, std::vector<unsigned>> cpus_by_zone(const SliceMap &map) {
    std::map<unsigned, std::vector<unsigned>> groups;
    for (const auto &[cpu, row] : map.latencies()) {
        const unsigned cache = map.method() == Method::simulated ? 0 : Topology().llc_of(cpu);
        groups[map.method() == Method::lines ? cpu : cache].push_back(cpu);
    }
    return groups;
}

size_t whole_zones(const SliceMap &map, size_t bytes) {
    if (bytes > available_memory())
        throw InputError("an arena of ", bytes >> 20, " MiB is more than is available: it need ",
                         "not be larger than the last-level cache");
    return map.slices() ? round_up(bytes, cpus_by_zone(map).size() * page_bytes) : 0;
}

} // namespace

size_t LineArena::usual_bytes(const SliceMap &map) {
    constexpr size_t max_to_time = size_t{16} << 20; // at a tenth of a second for each MiB
    return map.method() == Method::lines ? std::min(llc_bytes(), max_to_time)
                                         : llc_bytes() * cpus_by_zone(map).size();
}

size_t LineArena::usual_dense_bytes() {
    rlimit space{};
    getrlimit(RLIMIT_AS, &space);
    return std::min(available_memory(), space.rlim_cur / 8);
}

LineArena::LineArena(SliceMap map, size_t bytes, size_t dense_bytes)
    : _map(std::move(map)), _placed_bytes(whole_zones(_map, bytes)),
      _memory(_placed_bytes + dense_bytes, Pages::Untouched{}), _taken_bytes(_placed_bytes) {
    if (_placed_bytes == 0)
        return;
    if (!_memory.open(_placed_bytes))
        throw std::bad_alloc();
    _map.set_fallback(nullptr); // the zones are cut for this map
    const auto groups = cpus_by_zone(_map);
    const std::vector<unsigned> allowed = allowed_cpus();
    const size_t zone_bytes = _placed_bytes / groups.size();
    for (const auto &[name, cpus] : groups) {
        Zone zone{{all().base + _zones.size() * zone_bytes, zone_bytes},
                  SliceOrders(cpus.back() + 1),
                  cpus.front(),
                  sources()};
        for (const unsigned cpu : cpus)
            zone.orders[cpu] = _map.order(cpu);
        std::optional<ScopedPin> for_local_memory;
        if (groups.size() > 1) {
            if (!std::binary_search(allowed.begin(), allowed.end(), zone.cpu))
                continue;
            for_local_memory.emplace(zone.cpu);
        }
        std::memset(zone.region.base, 0, zone_bytes);
        _map.classify(zone.cpu, zone.region);
        if (_map.slice_of(zone.cpu, zone.region.base) != SliceMap::unknown)
            _zones.push_back(zone);
    }
}

const LineArena::Zone *LineArena::zone_of(unsigned cpu) const {
    for (const Zone &zone : _zones)
        if (cpu < zone.orders.size() && !zone.orders[cpu].empty())
            return &zone;
    return nullptr;
}

Region LineArena::take_dense() {
    // Threads that took turns at single pages would each need twice the page-table lines.
    const size_t stretch_bytes =
        std::min(round_up((all().bytes - _placed_bytes) / 256 + 1, page_bytes), size_t{1} << 20);
    const size_t bytes =
        std::min(stretch_bytes, (all().bytes - _taken_bytes) / page_bytes * page_bytes);
    if (!_memory.open(_taken_bytes + bytes))
        return {};
    _taken_bytes += bytes;
    return {all().base + _taken_bytes - bytes, bytes};
}

} // namespace nearslice
