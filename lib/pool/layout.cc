#include "pool/layout.hh"

namespace nearslice {
namespace {

bool suits(const Demand &demand, const SliceMap &map, uintptr_t hot_address, size_t spare_lines) {
    for (size_t shift = 0; demand.slice && shift <= spare_lines; ++shift)
        if (*demand.slice == map.slice_of(demand.cpu, hot_address + shift * line_bytes))
            return true;
    return !demand.slice;
}

} // namespace

Deal deal(const SliceMap &map, uintptr_t base, size_t bytes, const ObjectShape &shape,
          const std::vector<Demand> &demands) {
    Deal result;
    result.offsets.resize(demands.size());
    size_t owed = 0;
    for (const Demand &demand : demands)
        owed += demand.objects;

    for (size_t offset = 0; owed > 0 && offset + shape.bytes <= bytes;) {
        const uintptr_t address = base + offset;
        if (shape.boundary && address % shape.boundary + shape.bytes > shape.boundary) {
            offset = round_up(address, shape.boundary) - base;
            continue;
        }
        size_t taker = 0;
        size_t greatest_need = 0;
        for (size_t i = 0; i < demands.size(); ++i) {
            const Demand &demand = demands[i];
            const size_t need = demand.objects - result.offsets[i].size();
            if (need > greatest_need &&
                suits(demand, map, address + shape.hot_byte, shape.spare_lines)) {
                taker = i;
                greatest_need = need;
            }
        }
        if (greatest_need == 0) {
            offset += line_bytes;
            continue;
        }
        result.offsets[taker].push_back(offset);
        offset += shape.bytes;
        --owed;
    }
    result.complete = owed == 0;
    return result;
}

size_t arena_bytes(const SliceMap &map, const ObjectShape &shape,
                   const std::vector<Demand> &demands) {
    const size_t period_bytes = map.slices() * line_bytes;
    size_t bytes = period_bytes;
    for (const Demand &demand : demands) {
        size_t stride = shape.bytes;
        if (demand.slice && map.needs_survey())
            stride += 2 * period_bytes; // the nearest band may be half the size of the others
        else if (demand.slice && shape.spare_lines + 1 < map.slices())
            stride = round_up(stride, period_bytes);
        // Passing from one core's slice to another's can cost up to a period more.
        bytes += demand.objects * stride + period_bytes;
    }
    if (shape.boundary)
        bytes += (bytes / (shape.boundary / 2) + 1) * (shape.bytes + period_bytes);
    return round_up(bytes, page_bytes);
}

} // namespace nearslice
