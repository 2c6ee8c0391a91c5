// A table of fixed size, in which new entries push old ones out.
#pragma once

#include "flow/flow_key.hh"

#include <algorithm>
#include <vector>

namespace nearslice {

/// `Entry` has a `key`, as a FlowTable's does.
template <typename Entry>
class RecentTable {
public:
    using Key = decltype(Entry::key);

    explicit RecentTable(size_t entries) : _entries(entries) {}

    size_t bytes() const { return _entries.size() * sizeof(Entry); }

    const Entry *find(const Key &key) {
        const Entry *set = set_of(key);
        const Entry *entry = search(set, set + ways, key);
        return entry != set + ways ? entry : nullptr;
    }

    /// Replaces the entry with the same key, or else the oldest of its set.
    void remember(const Entry &entry) {
        Entry *set = set_of(entry.key);
        Entry *replaced = search(set, set + ways - 1, entry.key);
        std::copy_backward(set, replaced, replaced + 1);
        *set = entry;
    }

private:
    static constexpr unsigned ways = 4;

    template <typename Pointer>
    static Pointer search(Pointer first, Pointer end, const Key &key) {
        return std::find_if(first, end, [&](const Entry &one) { return one.key == key; });
    }

    Entry *set_of(const Key &key) {
        return &_entries[scale(key.hash(_hasher), _entries.size() / ways) * ways];
    }

    FlowHasher _hasher;
    std::vector<Entry> _entries; ///< sets of `ways`, each with its newest first
};

} // namespace nearslice
