#include "flow/flow_index.hh"

#include <immintrin.h>

namespace nearslice {
namespace {

/// Without a match, the last word is taken as the candidate, which costs less than a branch.
constexpr unsigned last_word = 1U << (FlowIndex::bucket_words - 1);

[[gnu::target("avx2,bmi,bmi2")]] void
find_candidates_avx2(const uint32_t *hashes, const char *buckets, uint32_t bucket_count,
                     uint32_t number_bits, char *entries, size_t entry_bytes, char **candidates,
                     unsigned count) {
    const uint32_t number_mask = (uint32_t{1} << number_bits) - 1;
    const __m256i tag_mask = _mm256_set1_epi32(~number_mask);
    for (unsigned i = 0; i < count; ++i) {
        const auto *words = reinterpret_cast<const uint32_t *>(
            buckets + scale(hashes[i], bucket_count) * FlowIndex::bucket_bytes);
        const __m256i tags = _mm256_load_si256(reinterpret_cast<const __m256i *>(words)) & tag_mask;
        const __m256i equal = _mm256_cmpeq_epi32(tags, _mm256_set1_epi32(hashes[i] << number_bits));
        const unsigned found = _mm256_movemask_ps(_mm256_castsi256_ps(equal));
        __builtin_prefetch(candidates[i] =
                               entries + (words[__builtin_ctz(found | last_word)] & number_mask) *
                                             entry_bytes);
    }
}

} // namespace

FlowIndex::FlowIndex(uint32_t capacity, const TableLocation &location)
    : _buckets(2 * capacity / bucket_words + 1), _number_bits(32 - __builtin_clz(capacity | 1)),
      _has_avx2(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")),
      _memory(_buckets * bucket_bytes, location) {}

void FlowIndex::find_candidates(const uint32_t *hashes, const TableLayout &entries,
                                size_t entry_bytes, char **candidates, unsigned count) const {
    if (_has_avx2 && !_memory.placed() && !entries.lines)
        return find_candidates_avx2(hashes, _memory.layout().base, _buckets, _number_bits,
                                    entries.base, entry_bytes, candidates, count);
    const TableLayout buckets = _memory.layout(); // locals, which the stores cannot alias
    const TableLayout slots = entries;
    const uint32_t bucket_count = _buckets;
    const uint32_t bits = _number_bits;
    const uint32_t mask = number_mask();
    for (unsigned i = 0; i < count; ++i) {
        const auto *words = reinterpret_cast<const uint32_t *>(
            buckets.at(scale(hashes[i], bucket_count) * bucket_bytes));
        const unsigned found = search(words, hashes[i] << bits, ~mask);
        __builtin_prefetch(candidates[i] = slots.at(
                               (words[__builtin_ctz(found | last_word)] & mask) * entry_bytes));
    }
}

void FlowIndex::erase(uint32_t hash, uint32_t number) {
    for (uint32_t at = scale(hash, _buckets);; --bucket(at)[overflow_word], at = after(at))
        if (const unsigned found = search(bucket(at), number, number_mask())) {
            bucket(at)[__builtin_ctz(found)] = 0;
            return;
        }
}

} // namespace nearslice
