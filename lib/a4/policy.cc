#include "a4/policy.hh"

#include "base/text.hh"

#include <algorithm>
#include <cmath>
#include <utility>

namespace nearslice {
namespace {

constexpr unsigned samples_to_settle = 2; // the first still has lines from before the change
constexpr double instability = 0.1;
constexpr double storage_swing = 0.3;
constexpr double min_rate_change = 0.02; // so that noise round a rate near zero is no change

double share(uint64_t part, uint64_t rest) {
    return part + rest ? static_cast<double>(part) / static_cast<double>(part + rest) : 0;
}

/// A workload that asks nothing of the LLC misses nothing.
double hit_rate(const A4Sample::Counts &counts) {
    return 1 - share(counts.llc_misses, counts.llc_hits);
}

bool fell(double now, double before, double fraction) {
    return before - now > std::max(fraction * before, min_rate_change);
}

bool moved(double now, double before, double fraction) {
    return std::abs(now - before) > std::max(fraction * before, min_rate_change);
}

std::string percent(double fraction) {
    return concat(std::lround(100 * fraction), '%');
}

WayMask highest_run(WayMask mask) {
    WayMask run = 0;
    for (WayMask way = WayMask{1} << (63 - __builtin_clzll(mask)); mask & way; way >>= 1)
        run |= way;
    return run;
}

} // namespace

double A4Policy::WorkloadState::symptom(const A4Sample::Counts &counts) const {
    return io == IoKind::storage ? static_cast<double>(counts.io_bytes) : 1 - hit_rate(counts);
}

A4Policy::A4Policy(const CatCapabilities &capabilities, const A4Settings &settings,
                   std::vector<A4Workload> workloads)
    : _capabilities(capabilities), _settings(settings),
      _initial_ways(std::max(2U, capabilities.min_ways)), _low_ways(_initial_ways),
      _trash_ways(capabilities.ways) {
    WayMask &dca = _settings.dca_ways;
    if (dca == 0)
        dca = highest_run(capabilities.ddio ? capabilities.ddio
                                            : capabilities.all() & ~(capabilities.all() >> 2));
    if (dca != highest_run(dca) || dca & ~capabilities.all())
        throw InputError("dca_ways ", format_hex(dca), " are not adjacent ways of ",
                         format_hex(capabilities.all()), ": give such");
    if (settings.stage >= A4Stage::priorities &&
        __builtin_ctzll(dca) < static_cast<int>(settings.inclusive_ways + _initial_ways))
        throw InputError(
            "fewer than ", _initial_ways, " of the ", capabilities.ways,
            " ways lie between the inclusive and the DCA ways: lower inclusive_ways or dca_ways");
    for (A4Workload &workload : workloads)
        _workloads.push_back({std::move(workload)});
    enter(Phase::starting, samples_to_settle);
}

void A4Policy::enter(Phase phase, unsigned samples) {
    _phase = phase;
    _samples_left = samples;
}

void A4Policy::restart(const std::string &reason) {
    log_decision("back to the initial partition: ", reason);
    _low_ways = _initial_ways;
    _trash_ways = _capabilities.ways;
    _backed_off = false;
    enter(Phase::starting, samples_to_settle);
}

bool A4Policy::safeguards() const {
    return _settings.stage >= A4Stage::safeguard &&
           std::any_of(_workloads.begin(), _workloads.end(), [](const WorkloadState &one) {
               return one.present && one.high && one.io != IoKind::none;
           });
}

unsigned A4Policy::max_low_ways() const {
    return safeguards() ? __builtin_ctzll(dca_ways()) - _settings.inclusive_ways
                        : _capabilities.ways;
}

A4Allocation A4Policy::allocation() const {
    A4Allocation result{{}, std::vector<A4Allocation::Assignment>(_workloads.size())};
    if (_settings.stage < A4Stage::priorities) {
        for (size_t i = 0; _settings.stage == A4Stage::isolate && i < _workloads.size(); ++i)
            if (const std::optional<WayMask> ways = _workloads[i].ways) {
                result.workloads[i].zone =
                    _workloads[i].present ? static_cast<int>(result.zones.size()) : -1;
                result.zones.push_back(*ways);
            }
        return result;
    }
    const unsigned first = safeguards() ? _settings.inclusive_ways : 0;
    const bool reverting = _phase == Phase::reverting;
    const unsigned low = reverting ? _initial_ways : _low_ways;
    result.zones = {_capabilities.all(),
                    safeguards() ? way_run(0, __builtin_ctzll(dca_ways())) : _capabilities.all(),
                    way_run(first, low),
                    way_run(first, reverting ? low : std::min(low, _trash_ways))};
    for (size_t i = 0; i < _workloads.size(); ++i)
        if (const WorkloadState &one = _workloads[i]; one.present)
            result.workloads[i] = {
                one.antagonist           ? trash_zone
                : !one.high              ? low_zone
                : one.io == IoKind::none ? high_zone
                                         : io_zone,
                !(one.antagonist && one.io == IoKind::storage && one.switchable)};
    return result;
}

/// Returns whether the search starts again.
bool A4Policy::follow_arrivals(const A4Sample &sample) {
    bool high = false;
    for (size_t i = 0; i < _workloads.size(); ++i)
        if (WorkloadState &one = _workloads[i]; one.present != sample.workloads[i].present) {
            one.present = !one.present;
            one.antagonist = false;
            high |= one.high;
            log_decision(one.name, one.present ? " has started" : " has ended");
        }
    if (high && _settings.stage >= A4Stage::priorities)
        restart("the high-priority workloads have changed");
    return high;
}

bool A4Policy::find_leak(const A4Sample &sample) {
    uint64_t storage = 0;
    uint64_t others = 0;
    for (size_t i = 0; i < _workloads.size(); ++i) // storage that has no DCA cannot leak
        if (const WorkloadState &one = _workloads[i];
            one.present && !(one.antagonist && one.switchable))
            (one.io == IoKind::storage ? storage : others) += sample.workloads[i].io_bytes;
    const double dca_misses = share(sample.dca_misses, sample.dca_hits);
    if (_settings.stage < A4Stage::dca_off || dca_misses <= _settings.leak_dca_misses ||
        share(storage, others) <= _settings.leak_storage_share)
        return false;
    bool found = false;
    for (size_t i = 0; i < _workloads.size(); ++i) {
        WorkloadState &one = _workloads[i];
        const double misses = 1 - hit_rate(sample.workloads[i]);
        if (!one.present || one.io != IoKind::storage || one.antagonist ||
            misses <= _settings.leak_llc_misses)
            continue;
        found = one.antagonist = true;
        one.initial_bytes.reset();
        log_decision(one.name, one.switchable ? " loses DCA and has" : " cannot lose DCA, and has",
                     " low priority: DCA misses ", percent(dca_misses), ", it misses ",
                     percent(misses), " and storage is ", percent(share(storage, others)),
                     " of I/O");
    }
    if (found)
        restart("DMA was leaking");
    return found;
}

/// Returns whether it has changed the phase.
bool A4Policy::find_antagonists(const A4Sample &sample, bool low_too) {
    bool found = false;
    bool high = false;
    for (size_t i = 0; _settings.stage == A4Stage::bypass && i < _workloads.size(); ++i) {
        WorkloadState &one = _workloads[i];
        const A4Sample::Counts &counts = sample.workloads[i];
        const double mlc_misses = share(counts.mlc_misses, counts.mlc_hits);
        if (!one.present || one.io != IoKind::none || one.antagonist || !(one.high || low_too) ||
            std::min(mlc_misses, 1 - hit_rate(counts)) <= _settings.antagonist_misses)
            continue;
        found = one.antagonist = true;
        high |= one.high;
        one.detected = one.symptom(counts);
        log_decision(one.name, " is an antagonist: it misses ", percent(mlc_misses),
                     " in the MLC and ", percent(one.detected), " in the LLC");
    }
    if (high)
        restart("a workload has lost its priority");
    else if (found)
        shrink(sample, true);
    return found;
}

/// Returns whether the search starts again.
bool A4Policy::restore_antagonists(const A4Sample &sample) {
    bool again = false;
    for (size_t i = 0; i < _workloads.size(); ++i) {
        WorkloadState &one = _workloads[i];
        const bool storage = one.io == IoKind::storage;
        const double now = one.symptom(sample.workloads[i]);
        // Our own shrinking may have moved it a little since it was found, and never far down.
        if (!one.antagonist || !(moved(now, one.stable, storage ? storage_swing : instability) ||
                                 (!storage && fell(now, one.detected, instability))))
            continue;
        one.antagonist = false;
        again |= storage || one.high;
        log_decision(one.name, " has its own priority again: its ",
                     storage ? "throughput" : "miss rate", " has changed");
    }
    if (again)
        restart("a workload has been restored");
    return again;
}

void A4Policy::grow(const A4Sample &sample) {
    for (size_t i = 0; _phase == Phase::growing && !_backed_off && i < _workloads.size(); ++i)
        if (const double now = hit_rate(sample.workloads[i]);
            _workloads[i].guarded() &&
            fell(now, _workloads[i].initial_hits, _settings.hit_rate_drop)) {
            log_decision("the low zone goes back to ", --_low_ways, " ways: the hit rate of ",
                         _workloads[i].name, " fell from ", percent(_workloads[i].initial_hits),
                         " to ", percent(now));
            _backed_off = true;
            return enter(Phase::growing, samples_to_settle);
        }
    if (!_backed_off && _low_ways < max_low_ways()) {
        log_decision("the low zone grows to ", ++_low_ways,
                     " ways: high priority keeps its hit rates");
        enter(Phase::growing, samples_to_settle);
    } else if (!find_antagonists(sample, true)) {
        shrink(sample, true);
    }
}

void A4Policy::shrink(const A4Sample &sample, bool first) {
    const auto memory = static_cast<double>(sample.memory_bytes);
    std::string unstable =
        !first && moved(memory, _last_memory_bytes, instability) ? "memory bandwidth" : "";
    _last_memory_bytes = memory;
    bool any = false;
    for (size_t i = 0; i < _workloads.size(); ++i)
        if (WorkloadState &one = _workloads[i]; one.antagonist) {
            const double now = one.symptom(sample.workloads[i]);
            if (moved(now, std::exchange(one.last, now), instability) && !first)
                unstable = one.name;
            any = true;
        }
    _trash_ways = first ? _low_ways : _trash_ways;
    if (!unstable.empty()) {
        log_decision("the trash zone goes back to ", ++_trash_ways, " ways: ", unstable,
                     " changed by over ", percent(instability));
    } else if (any && _settings.stage == A4Stage::bypass && _trash_ways > _capabilities.min_ways) {
        --_trash_ways;
        log_decision("the trash zone shrinks to ", _trash_ways, _trash_ways > 1 ? " ways" : " way",
                     ": its workloads are steady");
        return enter(Phase::shrinking, samples_to_settle);
    }
    log_decision("the search has ended, with ", _low_ways, " ways for low priority");
    _has_stable_rates = false;
    enter(Phase::settling, samples_to_settle);
}

void A4Policy::watch(const A4Sample &sample) {
    if (restore_antagonists(sample) || find_antagonists(sample, true))
        return;
    for (size_t i = 0; i < _workloads.size(); ++i) {
        WorkloadState &one = _workloads[i];
        one.last_hits = hit_rate(sample.workloads[i]);
        // A rate that the search itself left near the threshold must move too, or noise would do.
        if (one.guarded() && moved(one.last_hits, one.initial_hits, _settings.hit_rate_drop) &&
            moved(one.last_hits, one.stable_hits, _settings.hit_rate_drop / 2))
            return restart(concat("the hit rate of ", one.name, " went from ",
                                  percent(one.initial_hits), " to ", percent(one.last_hits)));
    }
    if (_samples_left == 0) {
        log_decision("reverting for a look: it has been stable for ", _settings.stable_samples,
                     " samples");
        _reverted.assign(_workloads.size(), {});
        enter(Phase::reverting, _settings.revert_samples);
    }
}

void A4Policy::conclude_revert() {
    // Storage that changed during the search has seemed steady since.
    for (size_t i = 0; i < _workloads.size(); ++i)
        if (WorkloadState &one = _workloads[i];
            one.antagonist && one.io == IoKind::storage &&
            moved(one.symptom(_reverted[i]) / _settings.revert_samples,
                  one.initial_bytes.value_or(0), storage_swing)) {
            one.antagonist = false;
            return restart(concat(
                one.name, " has its own priority again, as its throughput there has changed"));
        }
    for (size_t i = 0; i < _workloads.size(); ++i)
        if (const double best = hit_rate(_reverted[i]);
            _workloads[i].guarded() &&
            (fell(_workloads[i].last_hits, best, _settings.hit_rate_drop) ||
             moved(best, _workloads[i].initial_hits, _settings.hit_rate_drop)))
            return restart(concat("there ", _workloads[i].name, " now hits ", percent(best)));
    log_decision("back to ", _low_ways, " ways for low priority: the phase is the same");
    enter(Phase::settling, samples_to_settle);
}

std::vector<std::string> A4Policy::step(const A4Sample &sample) {
    const bool restarted = follow_arrivals(sample);
    if (!std::exchange(_holding, !sample.failure.empty()) && _holding)
        log_decision("holding the allocation: ", sample.failure);
    if (restarted || _holding || _settings.stage < A4Stage::priorities)
        return std::exchange(_decisions, {});

    for (size_t i = 0; _phase == Phase::reverting && i < _workloads.size(); ++i) {
        _reverted[i].io_bytes += sample.workloads[i].io_bytes;
        _reverted[i].llc_hits += sample.workloads[i].llc_hits;
        _reverted[i].llc_misses += sample.workloads[i].llc_misses;
    }
    if ((--_samples_left > 0 && _phase != Phase::stable) ||
        (_phase != Phase::reverting && find_leak(sample)))
        return std::exchange(_decisions, {});

    switch (_phase) {
    case Phase::starting:
        for (size_t i = 0; i < _workloads.size(); ++i) {
            _workloads[i].initial_hits = hit_rate(sample.workloads[i]);
            _workloads[i].initial_bytes =
                _workloads[i].initial_bytes.value_or(sample.workloads[i].io_bytes);
        }
        if (!find_antagonists(sample, false))
            grow(sample);
        break;
    case Phase::growing:
        grow(sample);
        break;
    case Phase::shrinking:
        shrink(sample, false);
        break;
    case Phase::settling:
        for (size_t i = 0; !_has_stable_rates && i < _workloads.size(); ++i) {
            _workloads[i].stable_hits = hit_rate(sample.workloads[i]);
            _workloads[i].stable = _workloads[i].symptom(sample.workloads[i]);
        }
        _has_stable_rates = true;
        enter(Phase::stable,
              std::max(_settings.stable_samples, samples_to_settle + 1) - samples_to_settle);
        break;
    case Phase::stable:
        watch(sample);
        break;
    case Phase::reverting:
        conclude_revert();
    }
    return std::exchange(_decisions, {});
}

} // namespace nearslice
