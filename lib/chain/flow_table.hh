// A hash table of flows that one core owns.
//
// Hand-written because a hit must cost one cache line that can be prefetched from the hash alone;
// rte_hash keeps keys and values apart from its buckets, and takes two dependent misses.
#pragma once

#include "base/pages.hh"

#include <atomic>
#include <cstdint>
#include <optional>
#include <random>

namespace nearslice {

/// Mixes up to 128 bits of key. The seeds keep senders from aiming flows at one slot.
class FlowHasher {
public:
    FlowHasher() : _first_seed(random_word()), _second_seed(random_word()) {}

    uint32_t operator()(uint64_t first, uint64_t second = 0) const {
        const __uint128_t product =
            static_cast<__uint128_t>(first ^ _first_seed) * (second ^ _second_seed);
        const auto mixed = static_cast<uint64_t>(product ^ product >> 64);
        return static_cast<uint32_t>(mixed * 0x9e3779b97f4a7c15 >> 32);
    }

private:
    static uint64_t random_word() {
        std::random_device entropy;
        return uint64_t{entropy()} << 32 | entropy();
    }

    uint64_t _first_seed;
    uint64_t _second_seed;
};

/// Open addressing with linear probing, never more than half full, so every probe ends at an
/// empty slot. `Entry` is plain data with a `key`, which has `==`, `hash(FlowHasher)` and
/// `empty()`, true when it is all zeros.
///
/// Only the owner may change the table. Other threads use find_from_afar().
template <typename Entry>
class FlowTable {
public:
    using Key = decltype(Entry::key);

    explicit FlowTable(uint32_t capacity)
        : _capacity(capacity), _mask(slots_for(capacity) - 1),
          _memory((size_t{_mask} + 1) * sizeof(Entry)), _slots(_memory.as<Entry>()) {}

    uint32_t size() const { return _size; }
    bool full() const { return _size == _capacity; }

    /// Where the search for `key` starts; that slot is on its way into the cache on return.
    uint32_t prefetch(const Key &key) const {
        const uint32_t slot = home(key);
        __builtin_prefetch(&_slots[slot]);
        return slot;
    }

    /// `slot` is what prefetch() returned. The entry stays put until the next erase or sweep.
    Entry *find(const Key &key, uint32_t slot) const {
        for (;; slot = (slot + 1) & _mask) {
            if (__builtin_expect(_slots[slot].key == key, 1))
                return &_slots[slot];
            if (_slots[slot].key.empty())
                return nullptr;
        }
    }

    Entry *find(const Key &key) const { return find(key, home(key)); }

    /// A copy of the entry, for any thread. It searches again if the owner moved entries meanwhile.
    std::optional<Entry> find_from_afar(const Key &key) const {
        for (;;) {
            const uint32_t version = _version.load(std::memory_order_acquire);
            const Entry *entry = find(key);
            const std::optional<Entry> copy = entry ? std::optional(*entry) : std::nullopt;
            std::atomic_thread_fence(std::memory_order_acquire);
            if (version % 2 == 0 && version == _version.load(std::memory_order_relaxed))
                return copy;
        }
    }

    /// The key must be absent, and the table not full.
    Entry *insert(const Entry &entry) {
        const Change change(_version);
        uint32_t slot = home(entry.key);
        while (!_slots[slot].key.empty())
            slot = (slot + 1) & _mask;
        _slots[slot] = entry;
        ++_size;
        return &_slots[slot];
    }

    /// Closes the gap by moving later entries back, so the table never fills with tombstones.
    void erase(Entry *entry) {
        const Change change(_version);
        auto gap = static_cast<uint32_t>(entry - _slots);
        for (uint32_t slot = (gap + 1) & _mask; !_slots[slot].key.empty();
             slot = (slot + 1) & _mask)
            if (((slot - home(_slots[slot].key)) & _mask) >= ((slot - gap) & _mask)) {
                _slots[gap] = _slots[slot];
                gap = slot;
            }
        _slots[gap] = Entry{};
        --_size;
    }

    /// Offers the next few entries to `reclaim`, and erases those for which it returns true.
    /// Called for each new flow, it frees slots faster than they are taken, with no long pause.
    template <typename Reclaim>
    void sweep(Reclaim reclaim) {
        constexpr int steps = 16;
        for (int step = 0; step < steps; ++step) {
            Entry &entry = _slots[_hand];
            if (!entry.key.empty() && reclaim(entry))
                erase(&entry);
            else
                _hand = (_hand + 1) & _mask;
        }
    }

private:
    /// Keeps the version odd while entries move.
    class Change {
    public:
        explicit Change(std::atomic<uint32_t> &version) : _version(version) {
            _version.store(_version.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
            std::atomic_thread_fence(std::memory_order_release);
        }
        ~Change() {
            _version.store(_version.load(std::memory_order_relaxed) + 1, std::memory_order_release);
        }
        Change(const Change &) = delete;
        Change &operator=(const Change &) = delete;

    private:
        std::atomic<uint32_t> &_version;
    };

    static uint32_t slots_for(uint32_t capacity) {
        uint32_t slots = 2;
        while (slots < 2 * capacity)
            slots *= 2;
        return slots;
    }

    uint32_t home(const Key &key) const { return key.hash(_hasher) & _mask; }

    uint32_t _capacity;
    uint32_t _mask;
    Pages _memory;
    Entry *_slots;
    FlowHasher _hasher;
    uint32_t _size = 0;
    uint32_t _hand = 0;
    std::atomic<uint32_t> _version{0};
};

} // namespace nearslice
