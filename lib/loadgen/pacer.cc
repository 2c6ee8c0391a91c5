#include "loadgen/pacer.hh"

#include "base/clock.hh"
#include "base/error.hh"

#include <cmath>

namespace nearslice {
namespace {

/// The output function of SplitMix64 (Steele, Lea and Flood, OOPSLA 2014).
uint64_t mix(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/// Returns the nth of a seed's random numbers, which is in (0, 1].
double fraction_at(uint64_t seed, uint64_t n) {
    return static_cast<double>(static_cast<int64_t>(mix(seed + n * 0x9e3779b97f4a7c15) >> 11) + 1) *
           0x1p-53;
}

} // namespace

Pacer::Pacer(const ReplayPlan &plan, const TraceTotals &totals)
    : _spacing(spacing_for(plan.rate)), _ns_per_unit(ns_per_unit(plan.rate, totals)),
      _poisson(plan.rate.poisson), _seed(mix(plan.seed)) {}

double Pacer::ns_per_unit(const Rate &rate, const TraceTotals &totals) const {
    if (rate.unit == Rate::Unit::flat_out)
        return 0;
    if (rate.unit == Rate::Unit::times_capture)
        return 1 / rate.value;
    const auto total_of = [&](Measure measure) {
        return static_cast<double>(measure == Measure::packets ? totals.frames
                                   : measure == Measure::bytes ? totals.bytes
                                                               : totals.wire_bytes);
    };
    const Measure counted = spacing_for({rate.unit, rate.value}); // as it would be with even gaps
    return (rate.in_bits() ? 8 : 1) * ns_per_second / rate.value *
           (total_of(counted) / total_of(_spacing));
}

/// All shards have the same gaps, so that together they are one Poisson process. A sum of gaps is
/// the logarithm of a product, so those of other shards' packets need no logarithm of their own.
double Pacer::poisson_units(uint64_t packets) {
    constexpr double near_underflow = 1e-280;
    while (_drawn < packets) {
        double product = 1;
        for (; _drawn < packets && product > near_underflow; ++_drawn)
            product *= fraction_at(_seed, _drawn);
        _units -= std::log(product);
    }
    return _units;
}

void Pacer::check_change(const Rate &loaded_for, const Rate &rate) {
    const Measure spacing = spacing_for(loaded_for);
    if (rate.unit == Rate::Unit::flat_out)
        return;
    if (spacing == Measure::capture_ns && rate.unit != Rate::Unit::times_capture)
        throw InputError("the trace was loaded with its own timing: give a multiple like 2x, or "
                         "start with a rate like 1Mpps");
    if (spacing != Measure::capture_ns && rate.unit == Rate::Unit::times_capture)
        throw InputError("the trace was loaded without its own timing: give a rate like 1Mpps, or "
                         "start with 1x");
    if (spacing != Measure::packets && rate.poisson)
        throw InputError("the trace was loaded with gaps that follow its frames' sizes: leave out "
                         "poisson, or start with it");
}

void Pacer::set_rate(const Rate &rate, const TraceTotals &totals, uint64_t now_ns,
                     uint64_t next_position) {
    const uint64_t wait_ns = std::max(due_ns(next_position), now_ns) - now_ns;
    const double units_left = _ns_per_unit > 0 ? static_cast<double>(wait_ns) / _ns_per_unit : 0;
    _ns_per_unit = ns_per_unit(rate, totals);
    _poisson = rate.poisson;
    _drawn = next_position;
    _units = static_cast<double>(next_position);
    _offset_ns = static_cast<double>(now_ns) + rounding_ns - (_units - units_left) * _ns_per_unit;
}

} // namespace nearslice
