#include "flow/table_memory.hh"

#include <algorithm>
#include <array>
#include <numeric>

namespace nearslice {

TableMemory::TableMemory(size_t bytes, const TableLocation &location) {
    std::optional<ScopedPin> for_local_memory;
    if (location.cpu)
        for_local_memory.emplace(*location.cpu);
    if (location.placement.kind == Placement::stock || !location.map->slices() ||
        !place(bytes, location))
        _layout = {_pages.emplace(bytes).as<char>()};
}

bool TableMemory::place(size_t bytes, const TableLocation &location) {
    SliceMap &map = *location.map;
    const unsigned cpu = location.cpu.value();
    const SliceSet wanted = location.placement.slices(map.order(cpu));
    const size_t wanted_lines =
        std::max<size_t>(lines_per_page * members(wanted).size() / map.slices(), 1);
    const uint32_t page_shift = 63 - __builtin_clzll(wanted_lines);
    const size_t per_page = size_t{1} << page_shift;
    const size_t pages = round_up(bytes, per_page * line_bytes) / (per_page * line_bytes);
    const Region region = _pages.emplace(pages * page_bytes).region();

    const Method method = map.method();
    map.classify(cpu, region);
    const bool known =
        map.method() == method && map.slice_of(cpu, region.base) != SliceMap::unknown;
    const std::vector<unsigned> order = map.order(cpu);
    for (size_t page = 0; known && page < (map.needs_classifier() ? pages : 1); ++page) {
        const auto distance = [&](uint8_t line) {
            const unsigned slice =
                map.slice_of(cpu, region.base + page * page_bytes + line * line_bytes);
            return std::pair(!contains(wanted, slice),
                             std::find(order.begin(), order.end(), slice));
        };
        std::array<uint8_t, lines_per_page> lines{};
        std::iota(lines.begin(), lines.end(), 0);
        std::stable_sort(lines.begin(), lines.end(),
                         [&](uint8_t a, uint8_t b) { return distance(a) < distance(b); });
        _lines.insert(_lines.end(), lines.begin(), lines.begin() + per_page);
    }
    map.forget(region);
    _layout = {region.base, _lines.data(),
               map.needs_classifier() ? UINT32_MAX : static_cast<uint32_t>(per_page - 1),
               page_shift};
    return known;
}

} // namespace nearslice
