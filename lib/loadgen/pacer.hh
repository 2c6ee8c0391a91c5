// Turns a position in a replay into the time at which it is due.
//
// Every frame is scheduled against the start, never against the frame before, so errors do not add
// up, and a stall is made up for. A change of rate is a new start.
#pragma once

#include "loadgen/block_loader.hh"

namespace nearslice {

class Pacer {
public:
    /// Where a rate does not count what the frames are positioned by, as with a Poisson bit rate,
    /// the mean size in `totals` converts it.
    Pacer(const ReplayPlan &plan, const TraceTotals &totals);

    /// Throws InputError unless frames that were loaded for one rate can be sent at another.
    static void check_change(const Rate &loaded_for, const Rate &rate);

    /// Goes on at another rate from `now_ns`. What is left of the wait for `next_position` is
    /// scaled to the new rate, and a backlog is forgiven.
    void set_rate(const Rate &rate, const TraceTotals &totals, uint64_t now_ns,
                  uint64_t next_position);

    /// Returns when a position is due, from the start of the replay. Positions must not fall.
    [[gnu::always_inline]] uint64_t due_ns(uint64_t position) {
        constexpr double never_ns = 0x1p62;
        return static_cast<int64_t>(
            std::min(units(position) * _ns_per_unit + _offset_ns, never_ns));
    }

    /// Returns how long so many units take on average, which is 0 when flat out.
    double length_ns(uint64_t units) const { return static_cast<double>(units) * _ns_per_unit; }

private:
    static constexpr double rounding_ns = 0.5;

    double ns_per_unit(const Rate &rate, const TraceTotals &totals) const;

    [[gnu::always_inline]] double units(uint64_t position) {
        return _poisson ? poisson_units(position)
                        : static_cast<double>(static_cast<int64_t>(position));
    }

    double poisson_units(uint64_t packets);

    Measure _spacing;
    double _ns_per_unit;
    double _offset_ns = rounding_ns;
    bool _poisson;
    uint64_t _drawn = 0;
    double _units = 0;
    uint64_t _seed;
};

} // namespace nearslice
