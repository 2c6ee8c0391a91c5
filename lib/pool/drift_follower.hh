// Keeps a pool in the right slices for a core that moves, as a virtual CPU does.
#pragma once

#include "pool/movable_pool.hh"
#include "slice/drift_monitor.hh"

#include <x86intrin.h>

namespace nearslice {

/// Decides from rounds of latencies when a core has moved.
class DriftJudge {
public:
    explicit DriftJudge(Placement placement) : _placement(placement) {}

    /// The slices to move to, if two rounds in a row find them clearly better than `current`.
    std::optional<SliceSet> consider(const std::vector<double> &latencies, SliceSet current);

    /// Whether the last round was the first to speak for a move.
    bool wants_confirmation() const { return _doubts == 1; }

private:
    double advantage(const std::vector<double> &latencies, SliceSet wanted, SliceSet current) const;

    Placement _placement;
    SliceSet _proposed = 0;
    unsigned _doubts = 0; ///< rounds in a row that proposed a move
};

class alignas(line_bytes) DriftFollower {
public:
    /// Without a `watch`, the pool moves only when something else moves `aim`.
    DriftFollower(std::unique_ptr<MovablePool> pool, Placement placement, Aim &aim,
                  std::optional<DriftWatch> watch);

    rte_mempool *pool() const { return _pool->pool(); }

    /// Call it on the pool's core after every poll, with what that received. A poll that found
    /// nothing may be used for one short step.
    [[gnu::always_inline]] void poll(rte_mbuf **received, unsigned count) {
        if (count > 0) {
            if (__builtin_expect(_aim.current() != _pool->slices(), 0))
                _pool->aim_at(_aim.current());
            if (__builtin_expect(_pool->settling(), 0))
                _pool->catch_strays(received, count);
        } else if (--_polls_to_skip == 0) {
            idle();
        }
    }

    /// The share of the time since the first idle poll that steps have taken.
    double cost() const;

private:
    void idle();
    bool work();

    std::unique_ptr<MovablePool> _pool;
    unsigned _polls_to_skip = 1;
    Aim &_aim;
    std::optional<DriftWatch> _watch;
    DriftJudge _judge;
    bool _in_round = false;
    uint64_t _first_cycles = 0;
    uint64_t _last_cycles = 0;
    uint64_t _spent_cycles = 0;
    uint64_t _next_round_cycles = 0;
};

} // namespace nearslice
