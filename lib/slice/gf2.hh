// A linear map over GF(2), learnt from examples by Gaussian elimination.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace nearslice {

class LinearMap {
public:
    /// `input` without its part in the span of the examples: 0 if they decide its output. The
    /// result is itself linear in `input`.
    uint64_t remainder(uint64_t input) const {
        for (unsigned bit = 0; bit < 64; ++bit)
            if (input >> bit & 1)
                input ^= _rows[bit].input;
        return input;
    }

    /// Adds an example whose remainder is not 0.
    void add(uint64_t input, unsigned output) {
        Row added{input, output};
        for (unsigned bit = 0; bit < 64; ++bit)
            if (added.input >> bit & 1)
                added ^= _rows[bit];
        const unsigned pivot = __builtin_ctzll(added.input);
        for (Row &row : _rows)
            if (row.input >> pivot & 1)
                row ^= added;
        _rows[pivot] = added;
    }

    /// For each output bit, the input bits whose parity gives it.
    std::vector<uint64_t> masks(unsigned output_bits) const {
        std::vector<uint64_t> masks(output_bits);
        for (unsigned bit = 0; bit < 64; ++bit)
            for (unsigned i = 0; i < output_bits; ++i)
                masks[i] |= uint64_t{_rows[bit].output >> i & 1} << bit;
        return masks;
    }

    /// Masks under all of which just the decided inputs have even parity, among those with bits
    /// from `first_bit` up to `end_bit`.
    std::vector<uint64_t> undecided(unsigned first_bit, unsigned end_bit) const {
        std::vector<uint64_t> masks;
        for (unsigned free = first_bit; free < end_bit; ++free)
            if (!_rows[free].input) {
                masks.push_back(uint64_t{1} << free);
                for (unsigned bit = 0; bit < 64; ++bit)
                    masks.back() |= (_rows[bit].input >> free & 1) << bit;
            }
        return masks;
    }

private:
    struct Row {
        uint64_t input = 0;
        unsigned output = 0;

        void operator^=(const Row &other) {
            input ^= other.input;
            output ^= other.output;
        }
    };

    std::array<Row, 64> _rows{}; ///< in reduced echelon form, by pivot bit
};

} // namespace nearslice
