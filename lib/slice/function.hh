// A function from physical address to slice. One model covers the linear and the table families.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace nearslice {

/// Bit i of a number p is the parity of the address under `masks[i]`. With no `sequence` the slice
/// is p; otherwise it is `sequence[(line number mod its length) xor p]`.
struct SliceFunction {
    std::string name;
    unsigned slices = 0;
    unsigned address_bits = 0; ///< it is known only below 2^address_bits
    std::vector<uint64_t> masks;
    std::vector<uint8_t> sequence;

    // A function that was solved from part of memory is known only for addresses that agree with
    // `origin` in their parity under each of `fixed_masks`.
    uint64_t origin = 0;
    std::vector<uint64_t> fixed_masks;

    bool covers(uint64_t physical) const;

    /// `physical` must be covered.
    unsigned slice_of(uint64_t physical) const;

    /// Throws InputError unless the parts fit together, which slice_of() relies on.
    void validate() const;
};

/// Bit i of the result is the parity of `value` under `masks[i]`.
unsigned parities(uint64_t value, const std::vector<uint64_t> &masks);

/// Returns the published functions that are short enough to ship, the fewest slices first.
const std::vector<SliceFunction> &builtin_functions();

/// Reads one file in the format of Morgan et al., or McCalpin's masks file and its base sequence.
SliceFunction import_function(const std::string &path, const std::string &sequence_path);

} // namespace nearslice
