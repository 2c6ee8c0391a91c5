#include "pool/layout.hh"

namespace nearslice {
namespace {

bool suits(const ObjectRequest &request, const SliceMap &map, uintptr_t hot_address,
           size_t spare_lines) {
    for (size_t shift = 0; request.slice && shift <= spare_lines; ++shift)
        if (*request.slice == map.slice_of(request.cpu, hot_address + shift * line_bytes))
            return true;
    return !request.slice;
}

} // namespace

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
    for (const ObjectRequest &request : requests) {
        size_t stride = shape.bytes;
        if (request.slice && map.needs_classifier())
            stride += 2 * period_bytes; // the nearest band may be half the size of the others
        else if (request.slice && shape.spare_lines + 1 < map.slices())
            stride = round_up(stride, period_bytes);
        // Passing from one core's slice to another's can cost up to a period more.
        bytes += request.objects * stride + period_bytes;
    }
    if (shape.boundary)
        bytes += (bytes / (shape.boundary / 2) + 1) * (shape.bytes + period_bytes);
    return round_up(bytes, page_bytes);
}

} // namespace nearslice
