// The index of a flow table, which leads from a hash to the numbers of the entries that may have
// it.
//
// A bucket is 7 words, each an entry's number under as many bits of its hash as fit, and one vector
// comparison searches it. Buckets are half full at most on average. One that overflows spills into
// the next and counts that in an eighth word, so nothing ever moves and there are no tombstones.
#pragma once

#include "flow/flow_key.hh"
#include "flow/table_memory.hh"

#include <emmintrin.h>

namespace nearslice {

class FlowIndex {
public:
    static constexpr unsigned bucket_words = 7;
    static constexpr unsigned overflow_word =
        bucket_words; ///< the word that counts entries that passed by
    static constexpr size_t bucket_bytes = (bucket_words + 1) * sizeof(uint32_t);

    /// Hashes keys and prefetches their buckets. A loop over packets keeps one as a local, which
    /// cannot alias them and so stays in registers.
    struct Prefetcher {
        FlowHasher hasher;
        TableLayout layout;
        uint32_t buckets;

        /// Returns the hash.
        template <typename Key>
        uint32_t operator()(const Key &key) const {
            const uint32_t hash = key.hash(hasher);
            // GCC takes a function that only calls __builtin_prefetch to do nothing, and drops it.
            asm volatile("prefetcht0 %a0" : : "p"(layout.at(scale(hash, buckets) * bucket_bytes)));
            return hash;
        }
    };

    /// Makes an index for the entry numbers from 1 to `capacity`.
    FlowIndex(uint32_t capacity, const TableLocation &location);

    size_t bytes() const { return _memory.bytes(); }
    Prefetcher prefetcher() const { return {_hasher, _memory.layout(), _buckets}; }

    template <typename Key>
    uint32_t hash(const Key &key) const {
        return key.hash(_hasher);
    }

    /// For each hash, prefetches and gives the address of its first candidate among `entries`.
    void find_candidates(const uint32_t *hashes, const TableLayout &entries, size_t entry_bytes,
                         char **candidates, unsigned count) const;

    /// Returns the first candidate for which `matches(number)`, or 0.
    template <typename Matches>
    uint32_t find(uint32_t hash, Matches matches) const {
        uint32_t at = scale(hash, _buckets);
        for (uint32_t left = _buckets; left > 0; --left, at = after(at)) {
            const uint32_t *words = bucket(at);
            for (unsigned found = search(words, hash << _number_bits, ~number_mask()); found;
                 found &= found - 1)
                if (const uint32_t number = words[__builtin_ctz(found)] & number_mask();
                    number && matches(number))
                    return number;
            if (!words[overflow_word])
                break;
        }
        return 0;
    }

    void insert(uint32_t hash, uint32_t number) {
        for (uint32_t at = scale(hash, _buckets);; ++bucket(at)[overflow_word], at = after(at))
            if (const unsigned empty = search(bucket(at), 0, UINT32_MAX)) {
                bucket(at)[__builtin_ctz(empty)] = hash << _number_bits | number;
                return;
            }
    }

    void erase(uint32_t hash, uint32_t number);

    /// Returns a mask in which bit n is set if word n, under `mask`, is `wanted`.
    static unsigned search(const uint32_t *words, uint32_t wanted, uint32_t mask) {
        const auto half = [&](unsigned first) {
            const __m128i four = _mm_load_si128(reinterpret_cast<const __m128i *>(words + first));
            const __m128i equal =
                _mm_cmpeq_epi32(four & _mm_set1_epi32(mask), _mm_set1_epi32(wanted));
            return static_cast<unsigned>(_mm_movemask_ps(_mm_castsi128_ps(equal))) << first;
        };
        return (half(0) | half(4)) & ~(1U << overflow_word);
    }

private:
    uint32_t number_mask() const { return (uint32_t{1} << _number_bits) - 1; }
    uint32_t after(uint32_t at) const { return at + 1 == _buckets ? 0 : at + 1; }
    uint32_t *bucket(uint32_t at) const {
        return reinterpret_cast<uint32_t *>(_memory.layout().at(at * bucket_bytes));
    }

    FlowHasher _hasher;
    uint32_t _buckets;
    uint32_t _number_bits;
    bool _has_avx2;
    TableMemory _memory;
};

} // namespace nearslice
