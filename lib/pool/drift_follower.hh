// Keeps pools in the right slices for a core that moves, as a virtual CPU does.
#pragma once

#include "base/clock.hh"
#include "pool/movable_pool.hh"
#include "slice/drift_monitor.hh"

namespace nearslice {

/// Decides from rounds of latencies when a core has moved.
class DriftDetector {
public:
    explicit DriftDetector(Placement placement) : _placement(placement) {}

    /// Returns the slices to move to, if two rounds in a row find them clearly better than
    /// `current`.
    std::optional<SliceSet> consider(const std::vector<double> &latencies, SliceSet current);

    /// Returns whether the last round was the first to speak for a move.
    bool wants_confirmation() const { return _proposals == 1; }

private:
    Placement _placement;
    SliceSet _proposed = 0;
    unsigned _proposals = 0; ///< rounds in a row that proposed a move
};

/// All calls come from the pools' core.
class DriftFollower {
public:
    /// Without a `monitor`, a pool moves only when something else moves its target.
    explicit DriftFollower(std::optional<DriftMonitor> monitor) : _monitor(std::move(monitor)) {}

    void add(MovablePool &pool, Placement placement, TargetSlices &target) {
        _followed.push_back({&pool, &target, DriftDetector(placement)});
    }

    /// Starts moving each pool whose target has changed. Returns whether any has.
    bool retarget();

    /// Returns whether any of the received mbufs is to move once it is free.
    bool catch_misplaced(rte_mbuf **received, unsigned count);

    /// Moves a few mbufs or times a few loads, if that is due. Returns whether it was.
    bool step(uint64_t now_ns, const Clock &clock);

    uint64_t spent_ns() const { return _spent_ns; }

private:
    struct Followed {
        MovablePool *pool;
        TargetSlices *target;
        DriftDetector detector;
    };

    bool work();

    std::vector<Followed> _followed;
    std::optional<DriftMonitor> _monitor;
    bool _in_round = false;
    uint64_t _spent_ns = 0;
    uint64_t _next_round_ns = 0;
};

} // namespace nearslice
