#include "heap/policy.hh"

#include "base/error.hh"
#include "base/text.hh"

#include <algorithm>

namespace nearslice {

HeapPolicy HeapPolicy::parse(std::string_view name) {
    if (find_name(name, {"dynamic"}, " \t"))
        return {dynamic, {Placement::nearest}};
    try {
        return {fixed, Placement::parse(name)};
    } catch (const InputError &error) {
        throw InputError(error.what(), "; a heap also takes dynamic");
    }
}

std::string HeapPolicy::name() const {
    if (kind == banded)
        return concat(placement.name(), " between dense");
    return kind == dynamic ? "dynamic" : placement.name();
}

SliceList slices_for_cpu(unsigned cpu, const SliceOrders &orders, const CpuSet &busy) {
    const std::vector<unsigned> &own = orders[cpu];
    SliceList picks;
    SliceSet taken = 0;
    for (size_t left = own.size(), turn = 0; left > 0; turn = (turn + 1) % orders.size()) {
        if (orders[turn].empty() || !(busy[turn] || turn == cpu))
            continue;
        const unsigned pick = *std::find_if(orders[turn].begin(), orders[turn].end(),
                                            [&](unsigned one) { return !contains(taken, one); });
        taken |= SliceSet{1} << pick;
        --left;
        if (turn == cpu)
            picks.slices[picks.size++] = pick;
    }
    if (picks.size == 0 && !own.empty())
        picks.slices[picks.size++] = own.front();
    return picks;
}

} // namespace nearslice
