// A small non-inclusive cache like Skylake-SP's, by the rules in section 3 of the A4 paper.
//
// - A line that a core misses goes to its MLC, and from there to the ways of its mask.
// - A device's write updates a line that the LLC has, and otherwise takes a DCA way.
// - A line that a device wrote moves to an inclusive way when a core reads it. Evicting it from
//   there takes it from the MLC too.
#pragma once

#include "a4/policy.hh"

#include <utility>

namespace nearslice {

class CacheModel {
public:
    /// A way has 2.25 MiB and an MLC 1 MiB, as on the paper's Xeon Gold 6140, at this scale.
    static constexpr unsigned llc_sets = 576;
    static constexpr uint64_t bytes_per_line = 4096;

    /// `cores` has the number of cores of each workload. They share one MLC of their total size.
    CacheModel(unsigned ways, WayMask dca, WayMask inclusive, const std::vector<unsigned> &cores)
        : _llc(llc_sets, ways), _dca(dca), _inclusive(inclusive) {
        for (const unsigned count : cores)
            _owners.push_back({{count * mlc_sets_per_core, mlc_ways}, way_run(0, ways)});
        take_counts();
    }

    void set(unsigned workload, WayMask ways, bool dca) {
        _owners[workload].ways = ways;
        _owners[workload].dca = dca;
    }

    /// Each workload numbers its own lines.
    void read(unsigned workload, uint32_t line) {
        const uint64_t tag = tag_of(workload, line);
        Owner &owner = _owners[workload];
        A4Sample::Counts &counts = _counts.workloads[workload];
        if (Slot *near = owner.mlc.find(tag)) {
            near->used = ++_now;
            ++counts.mlc_hits;
            return;
        }
        ++counts.mlc_misses;
        Slot *found = _llc.find(tag);
        ++(found ? counts.llc_hits : counts.llc_misses);
        _counts.memory_bytes += found ? 0 : bytes_per_line;
        if (found && std::exchange(*found, {}).unread && _inclusive)
            fill_llc({tag, ++_now, false, true}, _inclusive);
        if (const Slot evicted = owner.mlc.insert({tag, ++_now}, way_run(0, mlc_ways));
            evicted.tag) {
            _llc.drop(evicted.tag);
            fill_llc({evicted.tag, ++_now}, owner.ways);
        }
    }

    void device_write(unsigned workload, uint32_t line) {
        const uint64_t tag = tag_of(workload, line);
        _counts.workloads[workload].io_bytes += bytes_per_line;
        _owners[workload].mlc.drop(tag);
        if (!_owners[workload].dca) {
            _llc.drop(tag);
            _counts.memory_bytes += bytes_per_line;
        } else if (Slot *found = _llc.find(tag)) {
            *found = {tag, ++_now, true};
            ++_counts.dca_hits;
        } else {
            fill_llc({tag, ++_now, true}, _dca);
            ++_counts.dca_misses;
        }
    }

    A4Sample take_counts() {
        return std::exchange(_counts, {"", std::vector<A4Sample::Counts>(_owners.size())});
    }

private:
    static constexpr unsigned mlc_ways = 16;
    static constexpr unsigned mlc_sets_per_core = 16;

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

        Slot *find(uint64_t tag) {
            Slot *set = set_of(tag);
            for (unsigned way = 0; way < _ways; ++way)
                if (set[way].tag == tag)
                    return &set[way];
            return nullptr;
        }

        void drop(uint64_t tag) {
            if (Slot *slot = find(tag))
                *slot = {};
        }

        /// Returns what it evicted.
        Slot insert(const Slot &slot, WayMask ways) {
            Slot *set = set_of(slot.tag);
            Slot *victim = &set[__builtin_ctzll(ways)];
            for (unsigned way = 0; way < _ways; ++way)
                if (ways >> way & 1 && set[way].used < victim->used)
                    victim = &set[way];
            return std::exchange(*victim, slot);
        }

    private:
        Slot *set_of(uint64_t tag) {
            tag *= 0x9e3779b97f4a7c15; // mixed well, as the slice hash and scattered pages do
            tag = (tag ^ tag >> 32) * 0xd6e8feb86659fd93;
            return &_slots[((tag >> 32) * _sets >> 32) * _ways];
        }

        unsigned _sets;
        unsigned _ways;
        std::vector<Slot> _slots;
    };

    struct Owner {
        Cache mlc;
        WayMask ways;
        bool dca = true;
    };

    static uint64_t tag_of(unsigned workload, uint32_t line) {
        return (workload + uint64_t{1}) << 32 | line;
    }

    void fill_llc(const Slot &slot, WayMask ways) {
        const Slot evicted = _llc.insert(slot, ways);
        if (evicted.inclusive)
            _owners[(evicted.tag >> 32) - 1].mlc.drop(evicted.tag);
        _counts.memory_bytes += evicted.unread || evicted.inclusive ? bytes_per_line : 0;
    }

    Cache _llc;
    WayMask _dca;
    WayMask _inclusive;
    std::vector<Owner> _owners;
    uint64_t _now = 0;
    A4Sample _counts;
};

} // namespace nearslice
