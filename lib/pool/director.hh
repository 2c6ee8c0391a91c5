// Looks after one core's pools from that core's polls: it follows drift, and under `auto` it tries
// layouts on the traffic.
//
// A burst's time runs from the poll that received it to the core's next poll, so it covers whatever
// the pipeline does on that core. While there is no trial and no mbuf is moving, a poll only counts
// down to the next step. Steps are taken on idle polls if there are any.
#pragma once

#include "base/clock.hh"
#include "pool/drift_follower.hh"
#include "pool/layout_trial.hh"
#include "pool/pool_alias.hh"
#include "pool/pool_sorter.hh"

namespace nearslice {

class alignas(line_bytes) Director {
public:
    struct Layout {
        Placement placement;
        rte_mempool *pool;
        TargetSlices *target;
        MovablePool *movable; ///< null unless it follows drift
    };

    /// With several `layouts`, the first is stock, and they are tried for a device round which
    /// `lap` buffers go. Without a `monitor`, pools move only when something else moves their
    /// targets.
    Director(std::vector<Layout> layouts, size_t lap, std::optional<DriftMonitor> monitor,
             Clock clock = {});

    /// Returns the pool that the core's queues are to be given.
    rte_mempool *pool() const { return _alias ? _alias->pool() : _layouts.front().pool; }

    /// Returns the slices in which headers count as placed. For stock that is the nearest.
    const TargetSlices &target() const {
        return _trial ? _chosen_target : *_layouts.front().target;
    }

    /// Returns null if there is only one layout.
    LayoutTrial *trial() { return _trial ? &*_trial : nullptr; }

    /// Call it on the pools' core after every poll, with what that received.
    [[gnu::always_inline]] void poll(rte_mbuf **received, unsigned count) {
        end_burst();
        count_poll(count == 0);
        if (count > 0)
            begin_burst(received, count);
    }

    // These are the parts of poll(), for a core that has several directors.

    [[gnu::always_inline]] void count_poll(bool is_idle) {
        if (__builtin_expect(--(is_idle ? _idle_polls_to_step : _busy_polls_to_step) == 0, 0))
            step(is_idle);
    }

    [[gnu::always_inline]] void begin_burst(rte_mbuf **received, unsigned count) {
        if (__builtin_expect(_watching, 0))
            watch(received, count);
    }

    [[gnu::always_inline]] void end_burst() {
        if (__builtin_expect(_timed_packets > 0, 0))
            record_burst();
    }

    /// Return the shares of the time since the first poll that drift steps and trials have taken.
    double drift_cost() const { return share_of_time(_follower.spent_ns()); }
    double trial_share() const { return share_of_time(_trial ? _trial->standing().trial_ns : 0); }

private:
    void step(bool is_idle);
    void record_burst();
    void watch(rte_mbuf **received, unsigned count);
    std::optional<unsigned> layout_of(rte_mbuf *const *received, unsigned count) const;
    bool switch_pools();
    void publish_target();
    double share_of_time(uint64_t ns) const;

    bool _watching = false; ///< there is a trial, or the pool in use is moving
    unsigned _idle_polls_to_step = 1;
    unsigned _busy_polls_to_step = 1;

    unsigned _timed_packets = 0; ///< of the burst that is being timed, if one is
    unsigned _timed_layout = 0;
    uint64_t _timed_from_ns = 0;
    unsigned _posting = 0;
    std::optional<unsigned> _switching_to; ///< whose pool is being sorted

    Clock _clock;
    uint64_t _first_ns = 0;
    uint64_t _now_ns = 0; ///< at the last reading of the clock
    std::vector<Layout> _layouts;
    DriftFollower _follower;
    std::optional<LayoutTrial> _trial;
    std::optional<PoolAlias> _alias;
    std::vector<PoolSorter> _sorters;
    alignas(line_bytes) TargetSlices _chosen_target;
};

} // namespace nearslice
