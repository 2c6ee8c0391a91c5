#include "memory/placement.hh"

#include "base/error.hh"
#include "base/text.hh"

#include <array>

namespace nearslice {
namespace {

constexpr std::array<const char *, 4> names = {"stock", "auto", "nearest", "farthest"};

} // namespace

Placement parse_placement(std::string_view name) {
    for (size_t i = 0; i < names.size(); ++i)
        if (lower_case(name) == names[i])
            return static_cast<Placement>(i);
    throw InputError("unknown placement ", quote(name), ": use stock, auto, nearest or farthest");
}

const char *placement_name(Placement placement) {
    return names[static_cast<size_t>(placement)];
}

unsigned target_slice(const SliceMap &map, unsigned cpu, Placement placement) {
    return placement == Placement::farthest ? map.farthest(cpu) : map.nearest(cpu);
}

} // namespace nearslice
