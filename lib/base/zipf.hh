// Zipf's law in constant time and memory, by rejection-inversion (Hörmann and Derflinger, 1996).
#pragma once

#include "base/error.hh"
#include "base/random.hh"

#include <algorithm>

namespace nearslice {

class Zipf {
public:
    Zipf(uint64_t count, double exponent) : _count(count), _exponent(exponent) {
        if (!(exponent >= 0 && exponent <= 10))
            throw InputError("the skew cannot be ", exponent, ": give 0 to 10, like 0.99");
        _low = integral(1.5) - 1;
        _high = integral(_count + 0.5);
    }

    /// A rank from 0, with a chance in proportion to 1 / (rank + 1)^exponent.
    uint64_t operator()(Random &random) const {
        for (;;) {
            const double area = _low + random.fraction() * (_high - _low);
            const double rank = std::clamp(std::round(inverse(area)), 1.0, _count);
            if (area >= integral(rank + 0.5) - std::pow(rank, -_exponent))
                return static_cast<uint64_t>(rank) - 1;
        }
    }

private:
    /// Of x^-exponent, from 1.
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
