#include "pool/pool_set.hh"

#include "base/text.hh"
#include "pool/pool_report.hh"
#include "slice/machine.hh"

#include <algorithm>

namespace nearslice {

constexpr Placement stock{Placement::stock};

PoolSet::PoolSet(PoolRequest request, SliceMap &map, Clock clock)
    : _request(std::move(request)), _map(map) {
    const Placement wanted = _request.placement;
    if (map.slices() && wanted.kind == Placement::automatic)
        add_layouts_to_try();
    else if (map.slices())
        add_layout(wanted);
    if (_layouts.empty())
        add_layout(stock);
    if (!map.slices() && wanted.kind != Placement::stock) // also if it has just fallen back
        _reason = "timing shows no slices on this machine";

    _why_fixed = why_no_drift(_layouts.back().placement());
    if (has_trials() || _why_fixed.empty())
        for (const auto &[cpu, mbufs] : _request.mbufs_by_cpu)
            add_director(cpu, clock);
}

bool PoolSet::add_layout(Placement placement) {
    if (!_layouts.emplace_back(_request, placement, why_no_drift(placement).empty(), _map).empty())
        return true;
    _layouts.pop_back();
    _reason = "the slice map does not cover the pools' memory";
    return false;
}

/// One slice is the nearest. Half of them leave a pool more of L1, L2 and the last-level cache.
void PoolSet::add_layouts_to_try() {
    if (!_request.why_unwatched.empty()) {
        _reason = "layouts cannot be tried, because " + _request.why_unwatched;
        return;
    }
    add_layout(stock);
    try {
        if (_map.slices() && add_layout({Placement::nearest}) && _map.slices() > 2)
            add_layout({Placement::nearest_half});
    } catch (const OutOfDpdkMemory &error) {
        _reason = concat("not every layout is tried, as there is ", error.what());
    }
}

void PoolSet::add_director(unsigned cpu, Clock clock) {
    std::vector<Director::Layout> own;
    for (const PlacedPools &layout : _layouts)
        own.push_back(
            {layout.placement(), layout.pool(cpu), &layout.target(cpu), layout.movable(cpu)});
    std::optional<DriftMonitor> monitor;
    if (own.back().movable && _map.method() != Method::simulated)
        monitor.emplace(_map, cpu, _layouts.back().arena(cpu).base);
    _directors[cpu] = std::make_unique<Director>(own, _request.lap, std::move(monitor), clock);
}

std::string PoolSet::why_no_drift(Placement placement) const {
    if (!_request.why_unwatched.empty())
        return _request.why_unwatched;
    if (_request.drift == Drift::off)
        return "it is turned off";
    if (placement.kind == Placement::stock || placement.kind == Placement::listed)
        return "this layout does not depend on where the core is";
    if (_map.origin().function)
        return "this map is of bare metal, where cores do not move";
    if (_request.drift == Drift::automatic &&
        (_map.method() == Method::simulated || !Machine::real().is_guest()))
        return "cores move only in a guest";
    return "";
}

Director *PoolSet::director(unsigned cpu) const {
    return _directors.empty() ? nullptr : _directors.at(cpu).get();
}

rte_mempool *PoolSet::pool(unsigned cpu) const {
    return director(cpu) ? director(cpu)->pool() : _layouts.front().pool(cpu);
}

const TargetSlices &PoolSet::target(unsigned cpu) const {
    return director(cpu) ? director(cpu)->target() : _layouts.front().target(cpu);
}

std::vector<std::string> PoolSet::layout_names() const {
    std::vector<std::string> names;
    for (const PlacedPools &layout : _layouts)
        names.push_back(layout.placement().name());
    return names;
}

Placement PoolSet::placement(unsigned cpu) const {
    const unsigned choice = has_trials() ? director(cpu)->trial()->standing().choice : 0;
    return std::next(_layouts.begin(), choice)->placement();
}

Placement PoolSet::placement() const {
    std::vector<unsigned> cores(_layouts.size());
    if (has_trials())
        for (const auto &[cpu, director] : _directors)
            ++cores[director->trial()->standing().choice];
    const auto commonest = std::max_element(cores.begin(), cores.end()) - cores.begin();
    return std::next(_layouts.begin(), commonest)->placement();
}

std::string PoolSet::reason() const {
    if (!has_trials())
        return _reason;
    std::vector<std::string> reasons;
    for (const auto &[cpu, director] : _directors)
        reasons.push_back((_directors.size() > 1 ? concat("on CPU ", cpu, ", ") : "") +
                          describe_trial(*this, cpu));
    if (!_reason.empty())
        reasons.push_back(_reason);
    return join(reasons, "; ");
}

uint64_t PoolSet::moves(unsigned cpu) const {
    return std::next(_layouts.begin(), has_trials())->target(cpu).moves();
}

void PoolSet::move_to(Placement slices) const {
    if (!_why_fixed.empty())
        throw InputError("only pools that follow drift can move, and ", _why_fixed);
    for (const PlacedPools &layout : _layouts)
        for (const auto &[cpu, mbufs] : _request.mbufs_by_cpu)
            if (layout.movable(cpu))
                layout.target(cpu).move_to(slices.slices(_map.order(cpu)));
}

void PoolSet::pin(const std::string &name) const {
    if (!has_trials())
        throw InputError("only layouts that are tried can be pinned, and ",
                         _reason.empty() ? "that takes PLACEMENT auto" : _reason);
    const std::vector<std::string> names = layout_names();
    const auto found = std::find(names.begin(), names.end(), name);
    if (found == names.end() && name != "auto")
        throw InputError(quote(name), " is not among the layouts that are tried: give ",
                         join(names, ", "), " or auto");
    for (const auto &[cpu, director] : _directors)
        director->trial()->pin(
            found == names.end() ? std::nullopt : std::optional<unsigned>(found - names.begin()));
}

size_t PoolSet::bytes() const {
    size_t total = 0;
    for (const PlacedPools &layout : _layouts)
        total += layout.bytes();
    return total;
}

} // namespace nearslice
