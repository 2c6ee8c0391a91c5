// Which slices a core's data should fall in.
#pragma once

#include "slice/chase.hh"
#include "slice/slice_map.hh"

#include <atomic>
#include <string_view>

namespace nearslice {

/// Bit n stands for slice n.
using SliceSet = uint64_t;

inline bool contains(SliceSet set, unsigned slice) {
    return slice < SliceMap::max_slices && set >> slice & 1;
}

std::vector<unsigned> members(SliceSet set);

struct Placement {
    enum Kind {
        stock,     ///< back to back, as DPDK lays a pool out
        automatic, ///< a near layout if one measures faster, else stock
        nearest,   ///< the nearest `count`
        nearest_half,
        farthest, ///< the control for experiments
        listed,   ///< `list`, for every core
    };

    Kind kind = automatic;
    unsigned count = 1;
    SliceSet list = 0;

    /// Reads what name() gives, in any letter case: stock, auto, nearest, nearest-3, nearest-half,
    /// farthest or slices:0+4.
    static Placement parse(std::string_view name);
    std::string name() const;

    /// Returns the slices for a core with this `order`, nearest first. Stock has no target, and is
    /// scored against the nearest. Throws InputError if the machine has too few.
    SliceSet slices(const std::vector<unsigned> &order) const;
};

/// Returns the nearest one, two and half, as far as they differ.
std::vector<Placement> nearest_few(unsigned slices);

/// Returns the first lines of `region` that are in `wanted`, and at most `max_count`.
Lines lines_in(const SliceMap &map, unsigned cpu, Region region, SliceSet wanted, size_t max_count);

/// The slices in which one core's pool should lie. Any thread may read them, and one at a time may
/// move them.
class TargetSlices {
public:
    explicit TargetSlices(SliceSet slices, size_t buffers = 0)
        : _current(slices), _previous(slices), _buffers(buffers) {}

    SliceSet current() const { return _current.load(std::memory_order_relaxed); }

    /// Buffers that were posted before the last move are still in these.
    SliceSet previous() const { return _previous.load(std::memory_order_relaxed); }

    uint64_t moves() const { return _moves.load(std::memory_order_relaxed); }

    /// Each buffer may arrive once in the old slices after each move.
    uint64_t stale_allowance() const { return moves() * _buffers; }

    void move_to(SliceSet slices) {
        _previous = current();
        _current = slices;
        ++_moves;
    }

private:
    std::atomic<SliceSet> _current;
    std::atomic<SliceSet> _previous;
    std::atomic<uint64_t> _moves{0};
    size_t _buffers;
};

/// Whether a pool follows a core that moves.
enum class Drift { automatic, on, off };

/// Reads auto, or a Boolean as people write it.
Drift parse_drift(std::string_view text);

} // namespace nearslice
