// A key-value store that keeps its popular items in the nearest cache slices.
//
// Keys and values are stored a cache line at a time, behind an open-addressed index. Uses are
// sampled; a popular item moves to a small set of hot lines, and back when it loses favour. Every
// item always has room among the cold lines, so moving one never fails.
#pragma once

#include "base/json.hh"
#include "kvs/message.hh"
#include "slice/chase.hh"

#include <algorithm>

namespace nearslice {

class KvStore {
public:
    static constexpr uint32_t max_items = 1U << 25;

    struct Counts {
        uint64_t items = 0;
        uint64_t hot_items = 0;
        uint64_t hot_hits = 0; ///< GETs and SETs that found their item hot
        uint64_t promotions = 0;
        uint64_t demotions = 0;
    };

    /// Takes the memory for `items` values of `value_bytes`. Longer values leave room for fewer.
    KvStore(uint32_t items, unsigned value_bytes, uint64_t seed);

    /// Makes every item cold, and from now on keeps hot ones in `lines` of `region`. With no lines,
    /// nothing moves and popularity is not tracked.
    void set_hot_lines(Region region, const Lines &lines);

    uint32_t hash(const KvKey &key) const;

    /// For a burst, call the first of these for every key, and then the second.
    [[gnu::always_inline]] void prefetch_entry(uint32_t hash) const {
        __builtin_prefetch(&_entries[hash & _mask]);
    }
    void prefetch_item(uint32_t hash) const;

    struct Entry {
        uint32_t hash;
        uint32_t key;   ///< a line's number; 0 in a free entry
        uint32_t value; ///< its line, or for a longer value a line of such numbers
        uint16_t bytes;
        uint8_t frequency; ///< sampled uses, halved in each epoch
        uint8_t epoch;
    };

    /// Returns the key's entry, or null, and counts a use. The entry is valid until the next call
    /// that is not const.
    const Entry *use(const KvKey &key, uint32_t hash);
    void read(const Entry &entry, uint8_t *value) const;

    /// Returns false, with nothing changed, if the store is full.
    bool set(const KvKey &key, uint32_t hash, const uint8_t *value, unsigned bytes);
    bool erase(const KvKey &key, uint32_t hash);

    /// Returns where the key is stored, or null if it is absent.
    const void *address_of(const KvKey &key) const;
    const Counts &counts() const { return _counts; }

private:
    static constexpr uint32_t hot_bit = 1U << 31;

    /// Free lines, linked through their first words.
    struct Pool {
        char *base = nullptr;
        uint32_t first = 0;
        uint32_t room = 0;
    };

    uint8_t *line(uint32_t number) const {
        return reinterpret_cast<uint8_t *>(_pools[number >> 31].base) +
               (number & ~hot_bit) * line_bytes;
    }
    uint32_t take_line(bool hot);
    void free_line(uint32_t number);
    template <typename Visit>
    void for_each_piece(const Entry &entry, Visit visit) const;
    template <typename Matches>
    Entry &probe(uint32_t hash, Matches matches) const;
    Entry &find(const KvKey &key, uint32_t hash) const;
    void allocate_lines(Entry &entry, const KvKey &key, bool hot);
    void release(const Entry &entry);
    void write(const Entry &entry, const uint8_t *value);
    void move(Entry &entry, bool hot);
    void count_use(Entry &entry);
    void sample_use(Entry &entry);
    uint8_t decayed_frequency(Entry &entry) const;
    Entry *owner_of(uint32_t hot_line) const;

    uint32_t _max_items;
    uint32_t _spare_lines; ///< of the cold ones, were every item cold
    uint32_t _mask;
    std::array<uint64_t, 8> _secret{};
    Pages _index;
    Entry *_entries;
    Pages _cold;
    std::array<Pool, 2> _pools; ///< cold, hot
    uint32_t _untouched = 1;    ///< the first cold line that has never been used
    std::vector<uint32_t> _hot_lines;
    size_t _hand = 0;
    uint32_t _random_state = 1;
    uint64_t _samples = 0;
    uint8_t _epoch = 0;
    Counts _counts;
};

inline Json summary(const KvStore::Counts &counts) {
    return {{"items", counts.items},
            {"hot_items", counts.hot_items},
            {"hot_hits", counts.hot_hits},
            {"promotions", counts.promotions},
            {"demotions", counts.demotions}};
}

[[gnu::always_inline]] inline uint32_t KvStore::hash(const KvKey &key) const {
    const auto word = [&](size_t i) { return load<uint64_t>(&key[8 * i]) ^ _secret[i]; };
    __uint128_t sum = 0;
    for (size_t i = 0; i < _secret.size(); i += 2)
        sum += static_cast<__uint128_t>(word(i)) * word(i + 1);
    return (static_cast<uint64_t>(sum) ^ static_cast<uint64_t>(sum >> 64)) * 0x9e3779b97f4a7c15 >>
           32;
}

/// Returns the entry that matches, or else the free one that ends the search.
template <typename Matches>
[[gnu::always_inline]] inline KvStore::Entry &KvStore::probe(uint32_t hash, Matches matches) const {
    for (uint32_t at = hash;; ++at)
        if (Entry &entry = _entries[at & _mask];
            !entry.key || (entry.hash == hash && matches(entry)))
            return entry;
}

[[gnu::always_inline]] inline KvStore::Entry &KvStore::find(const KvKey &key, uint32_t hash) const {
    return probe(hash, [&](const Entry &entry) {
        uint64_t difference = 0;
        for (size_t at = 0; at < line_bytes; at += 8)
            difference |= load<uint64_t>(line(entry.key) + at) ^ load<uint64_t>(&key[at]);
        return difference == 0;
    });
}

[[gnu::always_inline]] inline void KvStore::prefetch_item(uint32_t hash) const {
    const Entry &entry = probe(hash, [](const Entry &) { return true; });
    __builtin_prefetch(line(entry.key));
    __builtin_prefetch(line(entry.value));
}

/// Calls `visit(line number, offset in the value, bytes)`.
template <typename Visit>
[[gnu::always_inline]] inline void KvStore::for_each_piece(const Entry &entry, Visit visit) const {
    if (entry.bytes == line_bytes) // so that the copy has a constant length
        return visit(entry.value, 0, line_bytes);
    if (entry.bytes < line_bytes)
        return visit(entry.value, 0, size_t{entry.bytes});
    for (size_t at = 0; at < entry.bytes; at += line_bytes)
        visit(load<uint32_t>(line(entry.value) + at / line_bytes * sizeof(uint32_t)), at,
              std::min(line_bytes, entry.bytes - at));
}

[[gnu::always_inline]] inline void KvStore::read(const Entry &entry, uint8_t *value) const {
    for_each_piece(entry, [&](uint32_t number, size_t at, size_t bytes) {
        std::memcpy(value + at, line(number), bytes);
    });
}

[[gnu::always_inline]] inline void KvStore::count_use(Entry &entry) {
    constexpr unsigned one_in_32 = 27;
    _counts.hot_hits += entry.key >> 31;
    if (!_hot_lines.empty() &&
        (_random_state = _random_state * 1664525 + 1013904223) >> one_in_32 == 0)
        sample_use(entry);
}

[[gnu::always_inline]] inline const KvStore::Entry *KvStore::use(const KvKey &key, uint32_t hash) {
    Entry &entry = find(key, hash);
    if (!entry.key)
        return nullptr;
    count_use(entry);
    return &entry;
}

} // namespace nearslice
