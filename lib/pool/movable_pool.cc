#include "pool/movable_pool.hh"

#include "pool/dpdk_compat.hh"

#include <algorithm>

namespace nearslice {
namespace {

constexpr unsigned mbufs_per_step = 2;

// These go past the caches, to the pool's ring.

rte_mbuf *take_free(rte_mempool *pool) {
    void *mbuf = nullptr;
    return rte_mempool_generic_get(pool, &mbuf, 1, nullptr) == 0 ? static_cast<rte_mbuf *>(mbuf)
                                                                 : nullptr;
}

void put_free(rte_mempool *pool, void *mbuf) {
    rte_mempool_generic_put(pool, &mbuf, 1, nullptr);
}

} // namespace

ObjectShape MovablePool::slot_shape(ObjectShape mbuf, unsigned slices) {
    mbuf.spare_lines = slices - 1;
    mbuf.bytes += mbuf.spare_lines * line_bytes;
    return mbuf;
}

MovablePool::MovablePool(const std::string &name, const MbufFormat &format, unsigned packet_offset,
                         const Arena &arena, std::vector<size_t> slots, const SliceMap &map,
                         unsigned cpu, SliceSet slices, int socket)
    : _arena(arena.region().base), _shape(format.shape(packet_offset)), _map(map), _cpu(cpu),
      _slots(std::move(slots)), _moved_for(_slots.size()) {
    retarget(slices);
    for (size_t slot = 0; slot < _slots.size(); ++slot) {
        _offsets.push_back(offset_in(slot));
        ++_population[slice_at(_offsets.back())];
    }
    _pool = make_pool_at(name, format, _slots.size(), arena, _offsets, socket);
    const MbufFormat cacheless = {format.data_room, format.private_bytes, 0};
    _returns = make_pool_at(unique_dpdk_name(), cacheless, _slots.size(), arena, {}, socket);
}

void MovablePool::retarget(SliceSet slices) {
    _slices = slices;
    ++_target_version;
    _member_count = 0;
    _misplaced = 0;
    for (unsigned slice = 0; slice < _map.slices(); ++slice)
        if (contains(slices, slice))
            _members[_member_count++] = slice;
        else
            _misplaced += _population[slice];
    if (_pool) {
        rte_mempool_cache_flush(nullptr, _pool.get());
        begin_sweep();
    }
}

void MovablePool::begin_sweep() {
    _unswept = ring_count(_pool.get());
    _sweep_again = false;
}

unsigned MovablePool::slice_at(size_t offset) const {
    return _map.slice_of(_cpu, _arena + offset + _shape.hot_byte);
}

/// Returns where a slot's mbuf should lie. Runs of slots take the wanted slices in turn.
size_t MovablePool::offset_in(size_t slot) const {
    const size_t run = _map.needs_classifier() ? 1 : EvenSpacing::run;
    const int wanted = _members[slot / run % _member_count];
    const auto distance = [&](size_t offset) {
        const unsigned slice = slice_at(offset);
        return std::pair(!contains(_slices, slice), std::abs(static_cast<int>(slice) - wanted));
    };
    size_t best = _slots[slot];
    for (unsigned shift = 1; shift < _map.slices(); ++shift)
        if (const size_t offset = _slots[slot] + shift * line_bytes;
            distance(offset) < distance(best))
            best = offset;
    return best;
}

/// Returns the nearest to offset_in() that the slot's mbuf can come without touching another.
size_t MovablePool::next_offset_in(size_t slot) const {
    const size_t lowest = slot > 0 ? _offsets[slot - 1] + _shape.bytes : 0;
    const size_t highest = slot + 1 < _slots.size() ? _offsets[slot + 1] - _shape.bytes : SIZE_MAX;
    return std::clamp(offset_in(slot), lowest, highest);
}

size_t MovablePool::slot_at(size_t offset) const {
    return std::upper_bound(_slots.begin(), _slots.end(), offset) - _slots.begin() - 1;
}

bool MovablePool::is_misplaced(size_t offset) const {
    return !contains(_slices, slice_at(offset)) && _moved_for[slot_at(offset)] != _target_version;
}

bool MovablePool::can_improve(size_t offset) const {
    return is_misplaced(offset) && next_offset_in(slot_at(offset)) != offset;
}

size_t MovablePool::offset_of(const rte_mbuf *mbuf) const {
    return reinterpret_cast<const char *>(mbuf) - _pool->header_size - _arena;
}

rte_mbuf *MovablePool::mbuf_in(size_t slot) const {
    return reinterpret_cast<rte_mbuf *>(_arena + _offsets[slot] + _pool->header_size);
}

rte_mbuf *MovablePool::move(rte_mbuf *mbuf) {
    const size_t from = offset_of(mbuf);
    const size_t slot = slot_at(from);
    const size_t to = next_offset_in(slot);
    _misplaced -= is_misplaced(from);
    if (to == offset_in(slot))
        _moved_for[slot] = _target_version;
    _misplaced += is_misplaced(to);
    if (to == from)
        return mbuf;
    --_population[slice_at(from)];
    ++_population[slice_at(to)];

    // The pool lists its objects in slot order, through a header before each.
    rte_mempool_objhdr header = *rte_mempool_get_header(mbuf);
    header.iova += to - from;
    _offsets[slot] = to;
    rte_mempool_objhdr *moved = rte_mempool_get_header(mbuf_in(slot));
    *moved = header;
    (slot > 0 ? rte_mempool_get_header(mbuf_in(slot - 1))->next.stqe_next
              : _pool->elt_list.stqh_first) = moved;
    if (slot + 1 == _slots.size())
        _pool->elt_list.stqh_last = &moved->next.stqe_next;

    rte_pktmbuf_init(_pool.get(), nullptr, mbuf_in(slot), 0);
    return mbuf_in(slot);
}

bool MovablePool::reclaim_caught(unsigned max_count) {
    unsigned moved = 0;
    for (; moved < max_count && _caught > 0; ++moved, --_caught) {
        rte_mbuf *mbuf = take_free(_returns.get());
        if (!mbuf)
            break;
        mbuf->pool = _pool.get();
        put_free(_pool.get(), move(mbuf));
    }
    return moved > 0;
}

bool MovablePool::catch_misplaced(rte_mbuf **received, unsigned count) {
    // Moving is left to the sweep, unless the pool would run dry first.
    if (_caught > 0 && ring_count(_pool.get()) < 2 * size_t{_pool->cache_size} + count)
        reclaim_caught(2 * count);
    const size_t before = _caught;
    for (unsigned i = 0; i < count; ++i)
        if (received[i]->pool == _pool.get() && can_improve(offset_of(received[i]))) {
            received[i]->pool = _returns.get();
            ++_caught;
        }
    _unswept -= std::min(_unswept, _caught - before); // as many leave the ring to replace them
    return _caught > before;
}

/// Caught mbufs wait for the end of a sweep. Mixed in with the swept ones they would be out of the
/// order of their addresses, in which the processor can prefetch them.
bool MovablePool::sweep() {
    if (_unswept == 0 && reclaim_caught(mbufs_per_step))
        return true;
    if (_unswept == 0 && _sweep_again)
        begin_sweep();
    const bool any = _unswept > 0;
    for (unsigned step = 0; step < mbufs_per_step && _unswept > 0; ++step, --_unswept)
        if (rte_mbuf *mbuf = take_free(_pool.get())) { // the ring is a queue, so each comes once
            rte_mbuf *moved = move(mbuf);
            _sweep_again |= moved != mbuf;
            put_free(_pool.get(), moved);
        }
    return any;
}

} // namespace nearslice
