#include "pool/drift_follower.hh"

#include <utility>
#include <x86intrin.h>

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

DriftFollower::DriftFollower(std::unique_ptr<MovablePool> pool, Placement placement,
                             TargetSlices &target, std::optional<DriftMonitor> monitor)
    : _pool(std::move(pool)), _target(target), _monitor(std::move(monitor)), _detector(placement) {}

void DriftFollower::idle() {
    constexpr unsigned polls_per_clock_read = 256; // reading the clock delays a packet too
    constexpr uint64_t cycles_per_spent_cycle = 160;
    const uint64_t start = _last_cycles = __rdtsc();
    if (!_first_cycles)
        _first_cycles = _next_round_cycles = start;
    if (_monitor && start >= _next_round_cycles)
        _in_round = true;
    _polls_to_skip = polls_per_clock_read;
    if (!work())
        return;

    // Each step puts the next round off in proportion, which bounds the cost whatever steps take.
    // A stall inside a step is not ours, and must not silence the monitor for minutes.
    constexpr uint64_t max_step_cycles = 50'000;
    const uint64_t spent = std::min<uint64_t>(__rdtsc() - start, max_step_cycles);
    _spent_cycles += spent;
    _next_round_cycles = std::max(_next_round_cycles, start) + spent * cycles_per_spent_cycle;
    _polls_to_skip = 1;
}

/// Returns whether there was anything to do.
bool DriftFollower::work() {
    if (_target.current() != _pool->slices()) {
        _pool->retarget(_target.current());
        return true;
    }
    if (_pool->migrating() && _pool->sweep())
        return true;
    if (!_in_round)
        return false;
    if (_monitor->step()) {
        if (const std::optional<SliceSet> slices =
                _detector.consider(_monitor->latencies(), _target.current()))
            _target.move_to(*slices);
        _in_round = _detector.wants_confirmation(); // at once, and paid for by a longer rest
    }
    return true;
}

double DriftFollower::cost() const {
    return _last_cycles > _first_cycles ? static_cast<double>(_spent_cycles) /
                                              static_cast<double>(_last_cycles - _first_cycles)
                                        : 0;
}

} // namespace nearslice
