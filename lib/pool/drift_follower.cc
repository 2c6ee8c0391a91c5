#include "pool/drift_follower.hh"

#include <utility>

namespace nearslice {
namespace {

double mean_latency(const std::vector<double> &latencies, SliceSet slices) {
    double sum = 0;
    for (unsigned slice = 0; slice < latencies.size(); ++slice)
        sum += contains(slices, slice) ? latencies[slice] : 0;
    return sum / __builtin_popcountll(slices);
}

} // namespace

std::optional<SliceSet> DriftDetector::consider(const std::vector<double> &latencies,
                                                SliceSet current) {
    const auto advantage = [&](SliceSet slices) {
        const double saved = 1 - mean_latency(latencies, slices) / mean_latency(latencies, current);
        return _placement.kind == Placement::farthest ? -saved : saved;
    };
    // Swapping one of several slices changes their mean less.
    const double min_advantage = __builtin_popcountll(current) == 1 ? 0.03 : 0.02;
    const SliceSet wanted = _placement.slices(nearest_first(latencies));
    const SliceSet proposed = std::exchange(_proposed, 0);
    const unsigned proposals = std::exchange(_proposals, 0);
    if (advantage(wanted) < min_advantage)
        return std::nullopt;
    if (proposed && advantage(proposed) >= min_advantage)
        return wanted;
    _proposed = wanted;
    _proposals = proposals + 1;
    return std::nullopt;
}

bool DriftFollower::retarget() {
    bool any = false;
    for (const Followed &one : _followed)
        if (const SliceSet slices = one.target->current(); slices != one.pool->slices()) {
            one.pool->retarget(slices);
            any = true;
        }
    return any;
}

bool DriftFollower::catch_misplaced(rte_mbuf **received, unsigned count) {
    bool any = false;
    for (const Followed &one : _followed)
        any |= one.pool->migrating() && one.pool->catch_misplaced(received, count);
    return any;
}

bool DriftFollower::step(uint64_t now_ns, const Clock &clock) {
    constexpr uint64_t ns_per_spent_ns = 320;
    _in_round |= _monitor && now_ns >= _next_round_ns;
    if (!work())
        return false;

    // Each step puts the next round off in proportion, which bounds the cost whatever steps take.
    // A stall inside a step is not ours, and must not silence the monitor for minutes.
    constexpr uint64_t max_step_ns = 20'000;
    const uint64_t spent_ns = std::min(clock.now_ns() - now_ns, max_step_ns);
    _spent_ns += spent_ns;
    _next_round_ns = std::max(_next_round_ns, now_ns) + spent_ns * ns_per_spent_ns;
    return true;
}

/// Returns whether there was anything to do.
bool DriftFollower::work() {
    for (const Followed &one : _followed)
        if (one.pool->migrating() && one.pool->sweep())
            return true;
    if (!_in_round)
        return false;
    if (!_monitor->step())
        return true;
    _in_round = false;
    for (Followed &one : _followed) {
        if (const std::optional<SliceSet> slices =
                one.detector.consider(_monitor->latencies(), one.target->current()))
            one.target->move_to(*slices);
        _in_round |= one.detector.wants_confirmation(); // at once, and paid for by a longer rest
    }
    return true;
}

} // namespace nearslice
