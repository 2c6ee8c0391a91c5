// Seeded random numbers that are the same with every standard library.
#pragma once

#include <cmath>
#include <cstdint>
#include <random>

namespace nearslice {

class Random {
public:
    explicit Random(uint64_t seed) : _engine(seed) {}

    /// In [0, limit).
    uint64_t below(uint64_t limit) {
        return static_cast<uint64_t>(static_cast<__uint128_t>(_engine()) * limit >> 64);
    }

    /// In [low, high].
    uint32_t between(uint32_t low, uint32_t high) {
        return low + static_cast<uint32_t>(below(uint64_t{high} - low + 1));
    }

    /// In [0, 1).
    double fraction() { return static_cast<double>(_engine() >> 11) * 0x1p-53; }

    /// With a mean of 1.
    double exponential() { return -std::log(1 - fraction()); }

    template <typename Items>
    void shuffle(Items &items) {
        for (size_t left = items.size(); left > 1; --left)
            std::swap(items[left - 1], items[below(left)]);
    }

private:
    std::mt19937_64 _engine;
};

} // namespace nearslice
