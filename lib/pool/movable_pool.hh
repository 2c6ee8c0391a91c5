// A pool whose mbufs can move to other slices while a port is using it.
//
// Each mbuf has a slot with room to shift by a line for each slice, and moves only while it is
// free. Free ones in the pool's ring are moved by a sweep. Those in a core's cache or a NIC's ring
// cannot be reached, so each is caught when it next arrives with a packet: its `pool` is pointed at
// a second, cacheless pool, where whoever frees it leaves it for us. Getting and putting stay
// stock.
#pragma once

#include "pool/mbuf_pool.hh"
#include "slice/placement.hh"

#include <array>

namespace nearslice {

/// Where slices repeat, every slot offers every slice. Such slots overlap, so an mbuf goes as far
/// as its neighbours allow, and further when they have moved. Under a map of latency bands a slot
/// may lack the wanted ones, and its mbuf then takes the most similar band that it has.
///
/// All calls come from the core that polls the pool's queues.
class MovablePool {
public:
    /// Returns the space that a slot takes where slices do not repeat.
    static ObjectShape slot_shape(ObjectShape mbuf, unsigned slices);

    /// `slots` are offsets into `arena`, laid out with slot_shape() or EvenSpacing::in_slots().
    /// `map` must outlive the pool.
    MovablePool(const std::string &name, const MbufFormat &format, unsigned packet_offset,
                const Arena &arena, std::vector<size_t> slots, const SliceMap &map, unsigned cpu,
                SliceSet slices, int socket);

    rte_mempool *pool() const { return _pool.get(); }
    SliceSet slices() const { return _slices; }

    /// Starts moving to `slices`.
    void retarget(SliceSet slices);

    /// Returns whether any mbuf is still to be moved.
    bool migrating() const { return _misplaced > 0 || _caught > 0; }

    /// Marks those of the received mbufs that must move, and returns whether it marked any. If the
    /// pool is about to run dry, it also moves some that have come back.
    bool catch_misplaced(rte_mbuf **received, unsigned count);

    /// Moves a few free mbufs. Returns false if none was to be had.
    bool sweep();

private:
    unsigned slice_at(size_t offset) const;
    size_t offset_in(size_t slot) const;
    size_t next_offset_in(size_t slot) const;
    size_t offset_of(const rte_mbuf *mbuf) const;
    size_t slot_at(size_t offset) const;
    bool is_misplaced(size_t offset) const;
    bool can_improve(size_t offset) const;
    void begin_sweep();
    rte_mbuf *mbuf_in(size_t slot) const;
    rte_mbuf *move(rte_mbuf *mbuf);
    bool reclaim_caught(unsigned max_count);

    char *_arena;
    ObjectShape _shape;
    const SliceMap &_map;
    unsigned _cpu;
    std::vector<size_t> _slots;
    std::vector<size_t> _offsets;     ///< where each slot's mbuf is now
    std::vector<uint32_t> _moved_for; ///< the target that each slot's mbuf was last moved for
    uint32_t _target_version = 0;
    SliceSet _slices = 0;
    std::array<uint8_t, SliceMap::max_slices> _members{};
    unsigned _member_count = 0;
    std::array<size_t, SliceMap::max_slices> _population{}; ///< mbufs in each slice
    size_t _misplaced = 0;
    size_t _unswept = 0;
    bool _sweep_again =
        false;          ///< this sweep has moved an mbuf, which may have made room for another
    size_t _caught = 0; ///< marked, and not yet back
    MbufPool _pool;
    MbufPool _returns;
};

} // namespace nearslice
