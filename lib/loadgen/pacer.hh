// Turns a position in a replay into the time at which it is due.
//
// Every frame is scheduled against the start, never against the frame before, so errors do not add
// up, and a stall is made up for.
#pragma once

#include "base/statistics.hh"
#include "loadgen/block_loader.hh"

namespace nearslice {

class Pacer {
public:
    /// A Poisson bit rate becomes a packet rate by the mean size in `totals`.
    Pacer(const ReplayPlan &plan, const TraceTotals &totals)
        : _ns_per_unit(ns_per_unit(plan.rate, totals)), _poisson(plan.rate.poisson),
          _random(plan.seed) {}

    /// Returns when a position is due, from the start of the replay. Positions must not fall.
    [[gnu::always_inline]] uint64_t due_ns(uint64_t position) {
        constexpr double never_ns = 0x1p62;
        const double units = _poisson ? poisson_units(position)
                                      : static_cast<double>(static_cast<int64_t>(position));
        return static_cast<int64_t>(std::min(units * _ns_per_unit + 0.5, never_ns));
    }

    /// Returns how long so many units take on average, which is 0 when flat out.
    double length_ns(uint64_t units) const { return static_cast<double>(units) * _ns_per_unit; }

private:
    static double ns_per_unit(Rate rate, const TraceTotals &totals) {
        if (rate.unit == Rate::Unit::flat_out)
            return 0;
        if (!rate.in_bits())
            return (rate.unit == Rate::Unit::times_capture ? 1 : ns_per_second) / rate.value;
        const auto bytes = static_cast<double>(
            rate.unit == Rate::Unit::bits_per_second ? totals.bytes : totals.wire_bytes);
        return 8 * ns_per_second / rate.value *
               (rate.poisson ? bytes / static_cast<double>(totals.frames) : 1);
    }

    /// Each shard draws the gaps of all, so that together they are one Poisson process.
    double poisson_units(uint64_t packets) {
        for (; _drawn < packets; ++_drawn)
            _units += _random.exponential();
        return _units;
    }

    double _ns_per_unit;
    bool _poisson;
    uint64_t _drawn = 0;
    double _units = 0;
    Random _random;
};

} // namespace nearslice
