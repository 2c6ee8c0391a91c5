#include "loadgen/histogram.hh"

#include <cmath>

namespace nearslice {

Histogram &Histogram::operator+=(const Histogram &other) {
    for (size_t bucket = bucket_of(other._min); bucket <= bucket_of(other._max); ++bucket)
        _buckets[bucket] += other._buckets[bucket];
    _count += other._count;
    _sum += other._sum;
    _min = std::min(_min, other._min);
    _max = std::max(_max, other._max);
    return *this;
}

void Histogram::clear() {
    if (_count > 0)
        std::fill(&_buckets[bucket_of(_min)], &_buckets[bucket_of(_max)] + 1, 0);
    _count = _sum = _max = 0;
    _min = UINT64_MAX;
}

uint64_t Histogram::quantile(double fraction) const {
    // Without the allowance, 0.999 * 1000 would round up to rank 1000.
    constexpr double rounding_allowance = 1 - 1e-13;
    const auto rank = static_cast<uint64_t>(
        std::ceil(fraction * static_cast<double>(_count) * rounding_allowance));
    if (rank <= 1 || rank >= _count)
        return rank <= 1 ? _min : _max;

    unsigned bucket = bucket_of(_min);
    for (uint64_t seen = _buckets[bucket]; seen < rank; seen += _buckets[bucket])
        ++bucket;
    const unsigned shift = std::max(bucket >> precision_bits, 1U) - 1;
    const uint64_t lowest = uint64_t{bucket - (shift << precision_bits)} << shift;
    return std::clamp(lowest + (uint64_t{1} << shift) / 2, _min, _max);
}

} // namespace nearslice
