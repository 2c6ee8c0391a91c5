#include "slice/slice_map.hh"

#include "base/error.hh"
#include "slice/timing.hh"

#include <algorithm>

namespace nearslice {

SliceMap::SliceMap(Method method, Latencies latencies)
    : _method(method), _latencies(std::move(latencies)),
      _slices(_latencies.empty() ? 0 : static_cast<unsigned>(_latencies.begin()->second.size())) {}

SliceMap SliceMap::simulated(unsigned slices, const std::vector<unsigned> &cpus) {
    if (slices < 2 || slices > most_slices || (slices & (slices - 1)))
        throw InputError("cannot simulate ", slices, " slices: give a power of two from 2 to ",
                         most_slices);
    Latencies latencies;
    for (const unsigned cpu : cpus)
        for (unsigned slice = 0; slice < slices; ++slice) {
            const unsigned clockwise = (slice - cpu) % slices;
            latencies[cpu].push_back(40 + 2 * std::min(clockwise, slices - clockwise));
        }
    return {Method::simulated, latencies};
}

const char *SliceMap::method_name() const {
    switch (_method) {
    case Method::period:
        return "timing";
    case Method::lines:
        return "timing-per-line";
    case Method::simulated:
        return "simulated";
    case Method::none:
        break;
    }
    return "none";
}

unsigned SliceMap::nearest(unsigned cpu) const {
    if (!_slices)
        return unknown;
    if (needs_survey())
        return 0;
    const std::vector<double> &row = _latencies.at(cpu);
    return static_cast<unsigned>(std::min_element(row.begin(), row.end()) - row.begin());
}

unsigned SliceMap::farthest(unsigned cpu) const {
    if (!_slices)
        return unknown;
    if (needs_survey())
        return _slices - 1;
    const std::vector<double> &row = _latencies.at(cpu);
    return static_cast<unsigned>(std::max_element(row.begin(), row.end()) - row.begin());
}

void SliceMap::survey(unsigned cpu, Region region) {
    if (needs_survey())
        _surveys.push_back(
            {cpu, reinterpret_cast<uintptr_t>(region.base), band_lines(time_lines(cpu, region))});
}

void SliceMap::forget(Region region) {
    const auto covers = [&](const Survey &survey) {
        return survey.base == reinterpret_cast<uintptr_t>(region.base);
    };
    _surveys.erase(std::remove_if(_surveys.begin(), _surveys.end(), covers), _surveys.end());
}

unsigned SliceMap::surveyed_slice_of(unsigned cpu, uintptr_t address) const {
    for (const Survey &survey : _surveys) {
        const size_t line = (address - survey.base) / line_bytes;
        if (survey.cpu == cpu && line < survey.bands.size())
            return survey.bands[line];
    }
    return unknown;
}

} // namespace nearslice
