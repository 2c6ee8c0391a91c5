// Seeded random numbers that are the same with every standard library, and quantiles.
#pragma once

#include "base/error.hh"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

namespace nearslice {

class Random {
public:
    explicit Random(uint64_t seed);

    /// Returns 64 random bits.
    uint64_t next();

    /// Returns a number in [0, limit).
    uint64_t below(uint64_t limit) {
        return static_cast<uint64_t>(static_cast<__uint128_t>(next()) * limit >> 64);
    }

    /// Returns a number in [low, high].
    uint32_t between(uint32_t low, uint32_t high) {
        return low + static_cast<uint32_t>(below(uint64_t{high} - low + 1));
    }

    /// Returns a number in [0, 1).
    double fraction() { return static_cast<double>(next() >> 11) * 0x1p-53; }

    /// Returns an exponentially distributed number with a mean of 1.
    double exponential() { return -std::log(1 - fraction()); }

    template <typename Items>
    void shuffle(Items &items) {
        for (size_t left = items.size(); left > 1; --left)
            std::swap(items[left - 1], items[below(left)]);
    }

private:
    std::mt19937_64 _engine;
};

/// Returns 64 bits from the system's entropy.
uint64_t random_seed();

/// Returns the value nearest to `fraction` of the way through the sorted `values`, which must not
/// be empty.
double quantile(std::vector<double> values, double fraction);
double median(const std::vector<double> &values);

/// Draws from Zipf's law in constant time and memory, by rejection-inversion (Hörmann and
/// Derflinger, 1996).
class Zipf {
public:
    Zipf(uint64_t count, double exponent) : _count(count), _exponent(exponent) {
        if (!(exponent >= 0 && exponent <= 10))
            throw InputError("the skew cannot be ", exponent, ": give 0 to 10, like 0.99");
        _low = integral(1.5) - 1;
        _high = integral(_count + 0.5);
    }

    /// Returns a rank from 0, with a chance in proportion to 1 / (rank + 1)^exponent.
    uint64_t operator()(Random &random) const {
        for (;;) {
            const double area = _low + random.fraction() * (_high - _low);
            const double rank = std::clamp(std::round(inverse(area)), 1.0, _count);
            if (area >= integral(rank + 0.5) - std::pow(rank, -_exponent))
                return static_cast<uint64_t>(rank) - 1;
        }
    }

private:
    /// Returns the integral of x^-exponent from 1 to `x`.
    double integral(double x) const {
        const double rise = 1 - _exponent;
        return rise == 0 ? std::log(x) : std::expm1(rise * std::log(x)) / rise;
    }

    double inverse(double area) const {
        const double rise = 1 - _exponent;
        return std::exp(rise == 0 ? area : std::log1p(std::max(rise * area, -1.0)) / rise);
    }

    double _count;
    double _exponent;
    double _low;
    double _high;
};

} // namespace nearslice
