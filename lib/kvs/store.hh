// Keys and values a line at a time. Popular items move to a few hot lines, and back when they cool.
#pragma once

#include "base/json.hh"
#include "kvs/message.hh"
#include "slice/chase.hh"

namespace nearslice {

class KvStore {
public:
    static constexpr uint32_t most_items = 1U << 25;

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

    /// For a burst, call each of these for every key before the next.
    void prefetch_entry(uint32_t hash) const { __builtin_prefetch(&_entries[hash & _mask]); }
    void prefetch_item(uint32_t hash) const;

    struct Entry {
        uint32_t hash;
        uint32_t key;   ///< a line's number; 0 in a free entry
        uint32_t value; ///< its line, or for a longer value a line of such numbers
        uint16_t bytes;
        uint8_t heat; ///< sampled uses, halved in each epoch
        uint8_t epoch;
    };

    /// Null if absent. It counts as a use, and holds until the next call that is not const.
    const Entry *use(const KvKey &key, uint32_t hash);
    void read(const Entry &entry, uint8_t *value) const;

    /// False, with nothing changed, if the store is full.
    bool set(const KvKey &key, uint32_t hash, const uint8_t *value, unsigned bytes);
    bool erase(const KvKey &key, uint32_t hash);

    /// Where the key lies; null if absent.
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
    void allot(Entry &entry, const KvKey &key, bool hot);
    void release(const Entry &entry);
    void write(const Entry &entry, const uint8_t *value);
    void move(Entry &entry, bool hot);
    void note_use(Entry &entry);
    void warm(Entry &entry);
    uint8_t cooled(Entry &entry) const;
    Entry *owner_of(uint32_t hot_line) const;

    uint32_t _most_items;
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
    uint32_t _dice = 1;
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

} // namespace nearslice
