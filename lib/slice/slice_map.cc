#include "slice/slice_map.hh"

#include "base/error.hh"

#include <algorithm>
#include <numeric>
#include <set>

namespace nearslice {

std::vector<unsigned> nearest_first(const std::vector<double> &latencies) {
    std::vector<unsigned> order(latencies.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](unsigned a, unsigned b) { return latencies[a] < latencies[b]; });
    return order;
}

SliceMap::SliceMap(Method method, Latencies latencies, LineClassifier classifier)
    : _method(method), _latencies(std::move(latencies)),
      _slices(_latencies.empty() ? 0 : static_cast<unsigned>(_latencies.begin()->second.size())),
      _classifier(std::move(classifier)) {}

SliceMap SliceMap::simulated(unsigned slices, const std::vector<unsigned> &cpus) {
    if (slices < 2 || slices > max_slices || (slices & (slices - 1)))
        throw InputError("cannot simulate ", slices, " slices: give a power of two from 2 to ",
                         max_slices);
    Latencies latencies;
    for (const unsigned cpu : std::set<unsigned>(cpus.begin(), cpus.end()))
        for (unsigned slice = 0; slice < slices; ++slice) {
            const unsigned clockwise = (slice - cpu) % slices;
            latencies[cpu].push_back(40 + 2 * std::min(clockwise, slices - clockwise));
        }
    return {Method::simulated, latencies};
}

std::vector<unsigned> SliceMap::order(unsigned cpu) const {
    // Bands are numbered by distance already.
    return nearest_first(_method == Method::lines ? std::vector<double>(_slices)
                                                  : _latencies.at(cpu));
}

void SliceMap::classify(unsigned cpu, Region region) {
    while (!classify_unless_replaced(cpu, region))
        continue;
}

bool SliceMap::classify_unless_replaced(unsigned cpu, Region region) {
    if (!needs_classifier())
        return true;
    std::vector<uint8_t> slices = _classifier(cpu, region);
    if (!slices.empty()) {
        _classified.push_back({cpu, reinterpret_cast<uintptr_t>(region.base), std::move(slices)});
    } else if (_make_fallback && _classified.empty()) {
        *this = _make_fallback();
        return false;
    }
    return true;
}

void SliceMap::forget(Region region) {
    const auto covers = [&](const ClassifiedRegion &known) {
        return known.base == reinterpret_cast<uintptr_t>(region.base);
    };
    _classified.erase(std::remove_if(_classified.begin(), _classified.end(), covers),
                      _classified.end());
}

unsigned SliceMap::classified_slice_of(unsigned cpu, uintptr_t address) const {
    for (const ClassifiedRegion &known : _classified) {
        const size_t line = (address - known.base) / line_bytes;
        if (known.cpu == cpu && line < known.slices.size())
            return known.slices[line];
    }
    return unknown;
}

Json summary(const SliceMap &map, const std::map<unsigned, Json> &more_by_cpu) {
    const Topology topology;
    Json cpus = Json::array();
    for (const auto &[cpu, latencies] : map.latencies()) {
        Json one = {{"cpu", cpu},
                    {"core", topology.core_of(cpu)},
                    {"llc", topology.llc_of(cpu)},
                    {"node", topology.node_of(cpu)},
                    {"latency_cycles", to_tenths(latencies)},
                    {"nearest", map.slices() ? Json(map.order(cpu).front()) : Json()}};
        if (more_by_cpu.count(cpu))
            one.update(more_by_cpu.at(cpu));
        cpus.push_back(one);
    }
    const SliceMap::Origin &origin = map.origin();
    return {{"method", method_name(map.method())},
            {"slices", map.slices()},
            {"function", origin.function ? Json(origin.function->name) : Json()},
            {"from_profile", origin.from_profile},
            {"fallback", origin.fallback},
            {"notes", origin.notes},
            {"cpus", cpus}};
}

} // namespace nearslice
