#include "kvs/store.hh"

#include "base/error.hh"
#include "base/statistics.hh"

namespace nearslice {
namespace {

/// Returns the lines that an item takes, its key's included.
unsigned lines_for(unsigned value_bytes) {
    return 2 + (value_bytes > line_bytes ? round_up(value_bytes, line_bytes) / line_bytes : 0);
}

uint32_t checked_lines(uint32_t items, unsigned value_bytes) {
    if (items == 0 || items > KvStore::max_items || value_bytes > max_kv_value)
        throw InputError("a store takes 1 to ", KvStore::max_items, " items, with values of up to ",
                         max_kv_value, " bytes: give a size within that");
    const uint64_t bytes = uint64_t{items} * (lines_for(value_bytes) + 1) * line_bytes;
    if (bytes > available_memory())
        throw InputError("a store of ", items, " items needs ", bytes >> 20,
                         " MiB, which is more than is available: give fewer");
    return items * lines_for(value_bytes);
}

} // namespace

KvStore::KvStore(uint32_t items, unsigned value_bytes, uint64_t seed)
    : _max_items(items), _spare_lines(checked_lines(items, value_bytes)),
      _mask(UINT32_MAX >> __builtin_clz(2 * items - 1)),
      _index((_mask + size_t{1}) * sizeof(Entry)), _entries(_index.as<Entry>()),
      _cold((_spare_lines + size_t{2}) * line_bytes) {
    _pools[0].base = _cold.as<char>() + line_bytes; // so that a key and its value are a pair
    Random random(seed);
    for (uint64_t &word : _secret)
        word = random.below(UINT64_MAX);
}

uint32_t KvStore::take_line(bool hot) {
    Pool &pool = _pools[hot];
    pool.room -= hot;
    if (!pool.first)
        return _untouched++;
    const uint32_t number = pool.first;
    pool.first = load<uint32_t>(line(number));
    return number;
}

void KvStore::free_line(uint32_t number) {
    Pool &pool = _pools[number >> 31];
    store(line(number), pool.first);
    pool.first = number;
    pool.room += number >> 31;
}

void KvStore::write(const Entry &entry, const uint8_t *value) {
    for_each_piece(entry, [&](uint32_t number, size_t at, size_t bytes) {
        std::memcpy(line(number), value + at, bytes);
    });
}

void KvStore::allocate_lines(Entry &entry, const KvKey &key, bool hot) {
    entry.key = take_line(hot);
    entry.value = take_line(hot);
    store(line(entry.key), key);
    for (unsigned piece = 0; piece + 2 < lines_for(entry.bytes); ++piece)
        store(line(entry.value) + piece * sizeof(uint32_t), take_line(hot));
    _counts.hot_items += hot;
}

/// Frees an item's lines in the reverse of allocate_lines()'s order, so that the next item gets
/// them as this one had them.
void KvStore::release(const Entry &entry) {
    for (unsigned piece = lines_for(entry.bytes) - 2; piece-- > 0;)
        free_line(load<uint32_t>(line(entry.value) + piece * sizeof(uint32_t)));
    free_line(entry.value);
    free_line(entry.key);
    _counts.hot_items -= entry.key >> 31;
}

void KvStore::move(Entry &entry, bool hot) {
    const auto key = load<KvKey>(line(entry.key));
    std::array<uint8_t, max_kv_value> value;
    read(entry, value.data());
    release(entry);
    allocate_lines(entry, key, hot);
    write(entry, value.data());
    ++(hot ? _counts.promotions : _counts.demotions);
}

/// Returns the item whose key is in that line, if any.
KvStore::Entry *KvStore::owner_of(uint32_t hot_line) const {
    Entry &entry = probe(hash(load<KvKey>(line(hot_line))),
                         [&](const Entry &one) { return one.key == hot_line; });
    return entry.key ? &entry : nullptr;
}

uint8_t KvStore::decayed_frequency(Entry &entry) const {
    entry.frequency >>= std::min<uint8_t>(_epoch - entry.epoch, 8);
    entry.epoch = _epoch;
    return entry.frequency;
}

/// Counts a sampled use. An item that has been sampled twice lately replaces a hot one that is
/// clearly less popular.
[[gnu::noinline]] void KvStore::sample_use(Entry &entry) {
    constexpr size_t samples_per_line = 16; // in an epoch
    constexpr uint8_t margin = 2;
    if (++_samples % (samples_per_line * _hot_lines.size()) == 0)
        ++_epoch;
    entry.frequency = std::min(decayed_frequency(entry) + 1, UINT8_MAX);
    if (entry.key & hot_bit || entry.frequency < margin)
        return;
    const unsigned needed = lines_for(entry.bytes);
    for (unsigned checked = 0; _pools[1].room < needed && checked < needed; ++checked) {
        _hand = (_hand + 1) % _hot_lines.size();
        if (Entry *other = owner_of(_hot_lines[_hand]);
            other && decayed_frequency(*other) + margin <= entry.frequency)
            move(*other, false);
    }
    if (_pools[1].room >= needed)
        move(entry, true);
}

void KvStore::set_hot_lines(Region region, const Lines &lines) {
    for (const uint32_t number : _hot_lines)
        if (Entry *entry = owner_of(number))
            move(*entry, false);
    _pools[1] = {region.base};
    _hot_lines.clear();
    for (auto one = lines.rbegin(); one != lines.rend(); ++one)
        free_line(_hot_lines.emplace_back(hot_bit | (*one - region.base) / line_bytes));
}

bool KvStore::set(const KvKey &key, uint32_t hash, const uint8_t *value, unsigned bytes) {
    Entry &entry = find(key, hash);
    const unsigned had = entry.key ? lines_for(entry.bytes) : 0;
    if (had == lines_for(bytes)) {
        entry.bytes = bytes;
        write(entry, value);
        count_use(entry);
        return true;
    }
    if (lines_for(bytes) > _spare_lines + had || (!had && _counts.items == _max_items))
        return false;
    if (had)
        release(entry);
    _counts.items += !had;
    _spare_lines += had - lines_for(bytes);
    entry = {hash, 0, 0, static_cast<uint16_t>(bytes), 0, _epoch};
    allocate_lines(entry, key, false);
    write(entry, value);
    return true;
}

bool KvStore::erase(const KvKey &key, uint32_t hash) {
    Entry *hole = &find(key, hash);
    if (!hole->key)
        return false;
    release(*hole);
    --_counts.items;
    _spare_lines += lines_for(hole->bytes);
    // Later entries of the run move up, unless that would put one before its own place.
    for (uint32_t at = hole - _entries + 1; _entries[at &= _mask].key; ++at)
        if (((at - _entries[at].hash) & _mask) >= ((at - (hole - _entries)) & _mask)) {
            *hole = _entries[at];
            hole = &_entries[at];
        }
    *hole = {};
    return true;
}

const void *KvStore::address_of(const KvKey &key) const {
    const Entry &entry = find(key, hash(key));
    return entry.key ? line(entry.key) : nullptr;
}

} // namespace nearslice
