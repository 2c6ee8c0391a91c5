#include "pool/layout.hh"

namespace nearslice {
namespace {

bool suits(const ObjectRequest &request, const SliceMap &map, uintptr_t hot_address,
           size_t spare_lines) {
    for (size_t shift = 0; shift <= spare_lines; ++shift)
        if (request.slice == map.slice_of(request.cpu, hot_address + shift * line_bytes))
            return true;
    return false;
}

} // namespace

EvenSpacing EvenSpacing::dense(const ObjectShape &shape) {
    return {shape.bytes, shape.bytes, 0, shape.boundary};
}

EvenSpacing EvenSpacing::in_slots(const ObjectShape &shape, unsigned slices, bool in_runs) {
    const size_t period = slices * line_bytes;
    // An object needs some room to move before its neighbour has. With an even number of periods,
    // the hot lines would use only half of their slice's cache sets.
    const size_t periods = (shape.bytes / period + 1) | 1;
    return {periods * period, shape.bytes + period - line_bytes, in_runs ? period : 0,
            shape.boundary};
}

std::vector<size_t> EvenSpacing::offsets(uintptr_t base, size_t start, size_t count) const {
    std::vector<size_t> all;
    for (size_t offset = start; all.size() < count; offset += stride) {
        if (!all.empty() && all.size() % run == 0)
            offset += run_gap;
        if (boundary && (base + offset) % boundary + reach > boundary)
            offset = round_up(base + offset, boundary) - base;
        all.push_back(offset);
    }
    return all;
}

size_t EvenSpacing::max_bytes(size_t count) const {
    const size_t bytes = (count - 1) * stride + count / run * run_gap + reach;
    return bytes + (boundary ? (bytes / (boundary / 2) + 1) * reach : 0);
}

ArenaLayout compute_layout(const SliceMap &map, uintptr_t base, size_t bytes,
                           const ObjectShape &shape, const std::vector<ObjectRequest> &requests) {
    ArenaLayout result;
    result.offsets.resize(requests.size());
    size_t remaining = 0;
    for (const ObjectRequest &request : requests)
        remaining += request.objects;

    for (size_t offset = 0; remaining > 0 && offset + shape.bytes <= bytes;) {
        const uintptr_t address = base + offset;
        if (shape.boundary && address % shape.boundary + shape.bytes > shape.boundary) {
            offset = round_up(address, shape.boundary) - base;
            continue;
        }
        size_t chosen = 0;
        size_t max_need = 0;
        for (size_t i = 0; i < requests.size(); ++i) {
            const ObjectRequest &request = requests[i];
            const size_t need = request.objects - result.offsets[i].size();
            if (need > max_need &&
                suits(request, map, address + shape.hot_byte, shape.spare_lines)) {
                chosen = i;
                max_need = need;
            }
        }
        if (max_need == 0) {
            offset += line_bytes;
            continue;
        }
        result.offsets[chosen].push_back(offset);
        offset += shape.bytes;
        --remaining;
    }
    result.complete = remaining == 0;
    return result;
}

size_t arena_bytes(const SliceMap &map, const ObjectShape &shape,
                   const std::vector<ObjectRequest> &requests) {
    const size_t period_bytes = map.slices() * line_bytes;
    size_t bytes = period_bytes;
    // The nearest band may be half the size of the others, and so two periods away.
    for (const ObjectRequest &request : requests)
        bytes += request.objects * (shape.bytes + 2 * period_bytes) + period_bytes;
    if (shape.boundary)
        bytes += (bytes / (shape.boundary / 2) + 1) * (shape.bytes + period_bytes);
    return round_up(bytes, page_bytes);
}

} // namespace nearslice
