#include "pool/director.hh"

#include <utility>

namespace nearslice {

Director::Director(std::vector<Layout> layouts, size_t lap, std::optional<DriftMonitor> monitor,
                   Clock clock)
    : _clock(clock), _layouts(std::move(layouts)), _follower(std::move(monitor)),
      _chosen_target(_layouts.front().target->current(), _layouts.front().pool->size) {
    std::vector<rte_mempool *> pools;
    for (const Layout &layout : _layouts) {
        pools.push_back(layout.pool);
        if (layout.movable)
            _follower.add(*layout.movable, layout.placement, *layout.target);
    }
    if (pools.size() > 1) {
        _alias.emplace(pools);
        for (rte_mempool *pool : pools)
            _sorters.emplace_back(pool, lap + pool->cache_size);
        _trial.emplace(pools.size(), lap, random_seed());
    }
}

void Director::step(bool is_idle) {
    constexpr unsigned polls_per_clock_read = 256; // reading the clock delays a packet too
    constexpr unsigned bursts_per_step = 2;
    _now_ns = _clock.now_ns();
    if (_first_ns == 0)
        _first_ns = _now_ns;
    const bool has_moved = _follower.retarget();
    if (_trial) {
        if (has_moved)
            _trial->hasten();
        _trial->tick(_now_ns);
        publish_target();
    }
    const bool worked = (_trial && switch_pools()) || _follower.step(_now_ns, _clock);
    _idle_polls_to_step = worked ? 1 : polls_per_clock_read;
    _busy_polls_to_step = worked && !is_idle ? bursts_per_step : polls_per_clock_read;

    const MovablePool *in_use = _layouts[_posting].movable;
    _watching = (_trial && _trial->running()) || (in_use && in_use->migrating());
}

/// Takes a step towards the pool that the trial wants. Returns whether there was one to take.
bool Director::switch_pools() {
    if (!_switching_to && _trial->posting() == _posting)
        return false;
    _switching_to = _switching_to.value_or(_trial->posting());
    if (_sorters[*_switching_to].prepare()) {
        _posting = *std::exchange(_switching_to, std::nullopt);
        _alias->point_at(_layouts[_posting].pool);
    }
    return true;
}

void Director::publish_target() {
    constexpr unsigned nearest = LayoutTrial::stock + 1;
    const SliceSet slices = _layouts[std::max(_trial->posting(), nearest)].target->current();
    if (!_trial->running() && slices != _chosen_target.current())
        _chosen_target.move_to(slices);
}

void Director::record_burst() {
    _now_ns = _clock.now_ns();
    _trial->record(_timed_layout, std::exchange(_timed_packets, 0), _now_ns - _timed_from_ns);
}

void Director::watch(rte_mbuf **received, unsigned count) {
    // The time starts before any mbuf is read, because a layout can make that read slower too.
    const bool is_trying = _trial && _trial->running();
    if (is_trying)
        _now_ns = _timed_from_ns = _clock.now_ns();
    const bool any_caught = _follower.catch_misplaced(received, count);
    if (!is_trying)
        return;
    const std::optional<unsigned> layout = any_caught ? std::nullopt : layout_of(received, count);
    if (_trial->arrive(layout, count, _now_ns)) {
        _timed_layout = *layout;
        _timed_packets = count;
    }
    if (!_switching_to && _trial->posting() != _posting)
        _idle_polls_to_step = _busy_polls_to_step = 1;
}

/// A queue gives its buffers in the order in which they were posted, so the ends of a burst tell.
std::optional<unsigned> Director::layout_of(rte_mbuf *const *received, unsigned count) const {
    for (unsigned layout = 0; layout < _layouts.size(); ++layout)
        if (received[0]->pool == _layouts[layout].pool &&
            received[count - 1]->pool == _layouts[layout].pool)
            return layout;
    return std::nullopt;
}

double Director::share_of_time(uint64_t ns) const {
    return _now_ns > _first_ns ? static_cast<double>(ns) / static_cast<double>(_now_ns - _first_ns)
                               : 0;
}

} // namespace nearslice
