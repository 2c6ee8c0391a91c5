// A small non-inclusive cache like Skylake-SP's, by the rules in section 3 of the A4 paper.
//
// - A line that a core misses goes to its MLC, and from there to the ways of its mask.
// - A device's write updates a line that the LLC has, and otherwise takes a DCA way.
// - A line that a device wrote moves to an inclusive way when a core reads it. Evicting it from
//   there takes it from the MLC too.
#pragma once

#include "a4/policy.hh"

namespace nearslice {

class CacheModel {
public:
    /// A way has 2.25 MiB and an MLC 1 MiB, as on the paper's Xeon Gold 6140, at this scale.
    static constexpr unsigned llc_sets = 576;
    static constexpr uint64_t bytes_per_line = 4096;

    /// `cores` has the number of cores of each workload. They share one MLC of their total size.
    CacheModel(unsigned ways, WayMask dca, WayMask inclusive, const std::vector<unsigned> &cores);

    void set(unsigned workload, WayMask ways, bool dca);

    /// Reads a line. Each workload numbers its own lines.
    void read(unsigned workload, uint32_t line);
    void device_write(unsigned workload, uint32_t line);

    A4Sample take_counts();

private:
    struct Slot {
        uint64_t tag = 0; ///< the workload from 1, and then the line; 0 if it is empty
        uint64_t used = 0;
        bool unread = false;    ///< a device wrote it
        bool inclusive = false; ///< an MLC has it too
    };

    /// A set-associative cache that evicts the least recently used line.
    class Cache {
    public:
        Cache(unsigned sets, unsigned ways)
            : _sets(sets), _ways(ways), _slots(size_t{sets} * ways) {}

        Slot *find(uint64_t tag);
        void drop(uint64_t tag);

        /// Returns what it evicted.
        Slot insert(const Slot &slot, WayMask ways);

    private:
        Slot *set_of(uint64_t tag);

        unsigned _sets;
        unsigned _ways;
        std::vector<Slot> _slots;
    };

    struct Owner {
        Cache mlc;
        WayMask ways;
        bool dca = true;
    };

    void fill_llc(const Slot &slot, WayMask ways);

    Cache _llc;
    WayMask _dca;
    WayMask _inclusive;
    std::vector<Owner> _owners;
    uint64_t _now = 0;
    A4Sample _counts;
};

} // namespace nearslice
