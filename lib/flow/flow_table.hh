// A hash table of flows that one core owns.
//
// Entries lie densely and never move, behind an index of 9 bytes a flow, so that the caches and the
// TLB hold what is in use and not what might be. Inserts and erases hold a seqlock, so other cores
// can look up without slowing the owner. It is written by hand because a burst's lookups must run
// as three tight loops that each prefetch for the next, with the rewrite fused into the last.
#pragma once

#include "base/locks.hh"
#include "flow/flow_index.hh"

#include <cstring>
#include <optional>

namespace nearslice {

/// `Entry` is plain data that starts with a `key` and has at least four bytes more. The key has
/// `==`, `hash(FlowHasher)` and `empty()`, true when it is all zeros.
///
/// Only the owner may change the table. Other threads use find_concurrent() and for_each().
template <typename Entry>
class FlowTable {
public:
    using Key = decltype(Entry::key);

    /// If the table is placed in slices, the size of an entry must divide a cache line.
    explicit FlowTable(uint32_t capacity, const TableLocation &location = {})
        : _capacity(capacity), _index(capacity, location),
          _memory((size_t{capacity} + 1) * sizeof(Entry), location) {}

    uint32_t size() const { return _size; }
    bool full() const { return _size == _capacity; }
    bool placed() const { return _memory.placed(); }
    size_t bytes() const { return _index.bytes() + _memory.bytes(); }

    /// Returns what hashes keys and prefetches their buckets, which is the first step of a burst's
    /// lookups.
    FlowIndex::Prefetcher prefetcher() const { return _index.prefetcher(); }

    /// Prefetches the entry that each hash most likely belongs to, which is the second step. That
    /// may be any entry or an empty one, so compare its key, and call find() if it differs.
    void find_candidates(const uint32_t *hashes, Entry **entries, unsigned count) const {
        if (count > 0)
            _index.find_candidates(hashes, _memory.layout(), sizeof(Entry),
                                   reinterpret_cast<char **>(entries), count);
    }

    /// Returns the key's entry, or null. An entry keeps its address until it is erased.
    Entry *find(const Key &key) const {
        const uint32_t number = number_of(key);
        return number ? &at(number) : nullptr;
    }

    /// Does the same, but first tries the entry that find_candidates() gave, if there is one.
    Entry *find(const Key &key, Entry *candidate) const {
        return candidate && candidate->key == key ? candidate : find(key);
    }

    /// Copies the key's entry under the seqlock, and returns whether there is one. Any thread may
    /// call it.
    [[gnu::always_inline]] bool copy_concurrent(const Key &key, Entry *candidate,
                                                Entry &copy) const {
        return _seqlock.read([&]() __attribute__((always_inline)) {
            const Entry *entry = find(key, candidate);
            if (entry)
                copy = *entry;
            return entry != nullptr;
        });
    }

    std::optional<Entry> find_concurrent(const Key &key, Entry *candidate = nullptr) const {
        Entry copy;
        return copy_concurrent(key, candidate, copy) ? std::optional(copy) : std::nullopt;
    }

    /// Visits a copy of each entry. Any thread may call it.
    template <typename Visit>
    void for_each(Visit visit) const {
        for (uint32_t number = 1, last = _highest; number <= last; ++number)
            if (const Entry entry = _seqlock.read([&] { return at(number); }); !entry.key.empty())
                visit(entry);
    }

    /// Makes an entry, whose other fields `fill(entry)` sets. The key must be absent, and the table
    /// not full. An entry that was built elsewhere would stall its copy on its own narrow stores.
    template <typename Fill>
    [[gnu::always_inline]] Entry *insert(const Key &key, Fill fill) {
        const std::lock_guard writing(_seqlock);
        const uint32_t number = _free ? _free : ++_highest;
        std::memcpy(&_free, free_link(number),
                    sizeof _free); // zero in an entry that was never used
        Entry &entry = at(number);
        _index.insert(_index.hash(key), number);
        ++_size;
        entry.key = key;
        fill(entry);
        return &entry;
    }

    Entry *insert(const Entry &entry) {
        return insert(entry.key, [&](Entry &place) { place = entry; });
    }

    /// The key must be present.
    void erase(const Key &key) { erase_number(number_of(key)); }

    /// Offers the next `count` slots to `reclaim`, and erases the entries for which it returns
    /// true. It stops early after a few of those, and returns how many slots it has passed.
    template <typename Reclaim>
    uint32_t sweep(uint32_t count, Reclaim reclaim) {
        constexpr int max_erased = 4;
        uint32_t passed = 0;
        for (int erased = 0; passed < std::min(count, _highest) && erased < max_erased; ++passed) {
            _hand = _hand == _highest ? 1 : _hand + 1;
            if (const Entry &entry = at(_hand); !entry.key.empty() && reclaim(entry)) {
                erase_number(_hand);
                ++erased;
            }
        }
        return passed;
    }

    /// Takes one short step of a sweep that goes round every `period_ms`. Returns whether it is
    /// behind.
    template <typename Reclaim>
    bool sweep_on_schedule(uint64_t now_ms, uint32_t period_ms, Reclaim reclaim) {
        constexpr uint64_t slots_per_step = 64;
        const uint64_t round = _size ? uint64_t{_highest} * period_ms : 0;
        _sweep_backlog = std::min(
            _sweep_backlog + std::min<uint64_t>(now_ms - _paced_ms, period_ms) * _highest, round);
        _paced_ms = now_ms;
        _sweep_backlog -= uint64_t{period_ms} *
                          sweep(std::min(_sweep_backlog / period_ms, slots_per_step), reclaim);
        return _sweep_backlog >= period_ms;
    }

private:
    /// Returns an entry by its number. Number 0 is always empty.
    Entry &at(uint32_t number) const {
        return *reinterpret_cast<Entry *>(_memory.layout().at(size_t{number} * sizeof(Entry)));
    }

    /// Returns where an empty entry keeps the number of the next empty one.
    char *free_link(uint32_t number) const {
        static_assert(sizeof(Entry) >= sizeof(Key) + sizeof _free);
        return reinterpret_cast<char *>(&at(number)) + sizeof(Key);
    }

    uint32_t number_of(const Key &key) const {
        return _index.find(_index.hash(key),
                           [&](uint32_t number) { return at(number).key == key; });
    }

    void erase_number(uint32_t number) {
        const std::lock_guard writing(_seqlock);
        _index.erase(_index.hash(at(number).key), number);
        at(number).key = {};
        std::memcpy(free_link(number), &_free, sizeof _free);
        _free = number;
        --_size;
    }

    uint32_t _capacity;
    FlowIndex _index;
    TableMemory _memory;
    uint32_t _size = 0;
    uint32_t _highest = 0; ///< number ever used
    uint32_t _free = 0;
    uint32_t _hand = 0;
    uint64_t _sweep_backlog = 0; ///< slots that the sweep is behind by, times its period
    uint64_t _paced_ms = 0;
    SeqLock _seqlock;
};

} // namespace nearslice
