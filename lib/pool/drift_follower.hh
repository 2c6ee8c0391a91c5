// Keeps a pool in the right slices for a core that moves, as a virtual CPU does.
#pragma once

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

class alignas(line_bytes) DriftFollower {
public:
    /// Without a `monitor`, the pool moves only when something else moves `target`.
    DriftFollower(std::unique_ptr<MovablePool> pool, Placement placement, TargetSlices &target,
                  std::optional<DriftMonitor> monitor);

    rte_mempool *pool() const { return _pool->pool(); }

    /// Call it on the pool's core after every poll, with what that received. A poll that found
    /// nothing may be used for one short step.
    [[gnu::always_inline]] void poll(rte_mbuf **received, unsigned count) {
        if (count > 0) {
            if (__builtin_expect(_target.current() != _pool->slices(), 0))
                _pool->retarget(_target.current());
            if (__builtin_expect(_pool->migrating(), 0))
                _pool->catch_misplaced(received, count);
        } else if (--_polls_to_skip == 0) {
            idle();
        }
    }

    /// Returns the share of the time since the first idle poll that steps have taken.
    double cost() const;

private:
    void idle();
    bool work();

    std::unique_ptr<MovablePool> _pool;
    unsigned _polls_to_skip = 1;
    TargetSlices &_target;
    std::optional<DriftMonitor> _monitor;
    DriftDetector _detector;
    bool _in_round = false;
    uint64_t _first_cycles = 0;
    uint64_t _last_cycles = 0;
    uint64_t _spent_cycles = 0;
    uint64_t _next_round_cycles = 0;
};

} // namespace nearslice
