// Latency samples in constant memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace nearslice {

/// Log-linear buckets: exact to 1,023, and then 512 to each doubling, so a quantile is within
/// 0.1% of a true sample. Minimum, maximum and mean are exact. No value is out of range.
class Histogram {
public:
    void add(uint64_t value) {
        ++_buckets[bucket_of(value)];
        ++_count;
        _sum += value;
        _min = std::min(_min, value);
        _max = std::max(_max, value);
    }

    Histogram &operator+=(const Histogram &other);
    void clear();

    uint64_t count() const { return _count; }

    // These need at least one sample.
    uint64_t min() const { return _min; }
    uint64_t max() const { return _max; }
    double mean() const { return static_cast<double>(_sum) / static_cast<double>(_count); }

    /// The smallest sample that at least `fraction` of all samples do not exceed.
    uint64_t quantile(double fraction) const;

private:
    static constexpr unsigned precision_bits = 9;

    static unsigned bucket_of(uint64_t value) {
        const unsigned shift = 63 - precision_bits - __builtin_clzll(value | 1U << precision_bits);
        return (shift << precision_bits) + static_cast<unsigned>(value >> shift);
    }

    std::vector<uint64_t> _buckets = std::vector<uint64_t>(bucket_of(UINT64_MAX) + 1);
    uint64_t _count = 0;
    __uint128_t _sum = 0;
    uint64_t _min = UINT64_MAX;
    uint64_t _max = 0;
};

} // namespace nearslice
