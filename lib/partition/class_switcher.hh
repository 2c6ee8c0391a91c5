// Moves single threads between a few classes, at one write each.
#pragma once

#include "partition/partitioner.hh"

#include <atomic>

namespace nearslice {

/// Which ways each abstract partition has. Partition 0 is the default class.
class PartitionPlan {
public:
    /// Reads a plan such as `0x00f,0x0f0` or `1=0x600,7=0x00f`. Ids with no mask of their own take
    /// turns at the masks that have no id. Throws InputError.
    explicit PartitionPlan(std::string_view text);

    const std::vector<WayMask> &masks() const { return _masks; }

    /// Returns the index of a partition's mask, or -1 if it has none.
    int index_of(unsigned id) const;

private:
    std::vector<WayMask> _masks;
    std::map<unsigned, int> _by_id;
    std::vector<int> _in_turn;
};

/// Class 0 is the default one. A process has one switcher at a time.
class ClassSwitcher {
public:
    /// If nothing else handles SIGINT, SIGTERM, SIGHUP or SIGQUIT, they now remove the classes.
    ClassSwitcher();

    const CatCapabilities &capabilities() const { return _partitioner.cat().capabilities(); }

    /// Returns the number of a class with these ways, which it makes if need be. It is not
    /// thread-safe.
    unsigned class_for(WayMask mask);

    /// Moves the calling thread, unless it is there. False, with errno set, if the kernel refuses.
    bool enter(unsigned number) const {
        return (_entered.switcher == _serial && _entered.number == number) || switch_to(number);
    }

    /// Returns the class of the calling thread.
    unsigned current() const { return _entered.switcher == _serial ? _entered.number : 0; }

    /// Moves any thread.
    bool move(unsigned thread, unsigned number) const;

    void close_journal_in_child() { _partitioner.journal().close_in_child(); }

    /// After this, all moves but to class 0 fail.
    void remove_classes() { _partitioner.undo_all(); }

    /// Returns the number of writes to resctrl so far.
    uint64_t switches() const { return _switches; }

private:
    struct Entered {
        uint64_t switcher;
        unsigned number;
    };

    bool switch_to(unsigned number) const;

    static inline thread_local Entered _entered{};

    Partitioner _partitioner;
    uint64_t _serial;
    std::vector<WayMask> _masks;
    std::vector<Descriptor> _tasks; ///< by class; with room for all, so that it never moves
    mutable std::atomic<uint64_t> _switches{0};
};

} // namespace nearslice
