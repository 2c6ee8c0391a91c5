#include "slice/solver.hh"

#include "base/cpu.hh"
#include "base/statistics.hh"

#include <algorithm>
#include <array>
#include <numeric>

namespace nearslice {

namespace {

/// A linear map over GF(2), learnt from examples by Gaussian elimination.
class LinearMap {
public:
    /// Returns `input` without its part in the span of the examples: 0 if they decide its output.
    /// The result is itself linear in `input`.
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

    /// Returns for each output bit, the input bits whose parity gives it.
    std::vector<uint64_t> masks(unsigned output_bits) const {
        std::vector<uint64_t> masks(output_bits);
        for (unsigned bit = 0; bit < 64; ++bit)
            for (unsigned i = 0; i < output_bits; ++i)
                masks[i] |= uint64_t{_rows[bit].output >> i & 1} << bit;
        return masks;
    }

    /// Returns masks under all of which just the decided inputs have even parity, among those with
    /// bits from `first_bit` up to `end_bit`.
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

constexpr unsigned line_bits = 6;
constexpr unsigned extent_bits = 21;
constexpr unsigned max_sequence_bits = 14; // as on the largest published parts

using Sequence = std::vector<uint8_t>;

/// Returns the first index at which a sequence differs under two shifts; its length if none.
size_t first_difference(const Sequence &sequence, unsigned first, unsigned second) {
    size_t index = 0;
    while (index < sequence.size() && sequence[index ^ first] == sequence[index ^ second])
        ++index;
    return index;
}

/// Returns one of each set of shifts that give the same sequence, chosen so as to stay linear.
std::vector<unsigned> distinct_shifts(const Sequence &sequence) {
    LinearMap symmetries;
    for (unsigned shift = 1; shift < sequence.size(); ++shift)
        if (symmetries.remainder(shift) && first_difference(sequence, 0, shift) == sequence.size())
            symmetries.add(shift, 0);
    std::vector<unsigned> shifts;
    for (unsigned shift = 0; shift < sequence.size(); ++shift)
        if (symmetries.remainder(shift) == shift)
            shifts.push_back(shift);
    return shifts;
}

/// Drops the shifts under which `slice` is not at `index`.
void keep_fitting(std::vector<unsigned> &shifts, const Sequence &sequence, size_t index,
                  unsigned slice) {
    const auto misfits = [&](unsigned shift) { return sequence[index ^ shift] != slice; };
    shifts.erase(std::remove_if(shifts.begin(), shifts.end(), misfits), shifts.end());
}

/// Tests a function on fresh addresses in pieces of memory that begin at `starts`.
bool predicts(const SliceFunction &function, const SliceOracle &oracle,
              const std::vector<uint64_t> &starts, size_t piece_bytes) {
    constexpr int fresh_addresses = 1000;
    Random random(1);
    for (int i = 0; i < fresh_addresses; ++i) {
        const uint64_t start = starts[random.below(starts.size())];
        const uint64_t line = start + random.below(piece_bytes / line_bytes) * line_bytes;
        if (function.slice_of(line) != oracle(line))
            return false;
    }
    return true;
}

class Solver {
public:
    Solver(const SliceOracle &oracle, unsigned slices, const std::vector<uint64_t> &extents)
        : _oracle(oracle), _slices(slices), _extents(extents), _origin(extents.front()) {}

    std::optional<SliceFunction> linear() {
        if (_slices & (_slices - 1))
            return std::nullopt;
        const unsigned at_origin = _oracle(_origin);
        SliceFunction function = learn(line_bits, __builtin_ctz(_slices),
                                       [&](uint64_t line) { return _oracle(line) ^ at_origin; });
        // The counters may number the slices so that a constant is left over. A table absorbs it.
        return checked(std::move(function));
    }

    /// Every aligned block of 2^`bits` lines holds the origin's sequence with its index XORed by a
    /// number that is linear in the block's address.
    std::optional<SliceFunction> table(unsigned bits) {
        while (_sequence.size() < size_t{1} << bits)
            _sequence.push_back(_oracle(_origin + _sequence.size() * line_bytes));
        const std::vector<unsigned> shifts = distinct_shifts(_sequence);
        SliceFunction function =
            learn(line_bits + bits, bits, [&](uint64_t block) { return shift_of(block, shifts); });
        const unsigned origin_shift = parities(_origin, function.masks);
        for (size_t i = 0; i < _sequence.size(); ++i)
            function.sequence.push_back(_sequence[i ^ origin_shift]);
        return checked(std::move(function));
    }

private:
    /// Learns `measure`, which is linear in an address's difference from the origin, by asking for
    /// each address bit from `first_bit` within an extent, and each extent that adds something.
    SliceFunction learn(unsigned first_bit, unsigned output_bits,
                        const std::function<unsigned(uint64_t)> &measure) const {
        LinearMap map;
        for (unsigned bit = first_bit; bit < extent_bits; ++bit)
            map.add(uint64_t{1} << bit, measure(_origin | uint64_t{1} << bit));
        for (const uint64_t extent : _extents)
            if (map.remainder(extent ^ _origin))
                map.add(extent ^ _origin, measure(extent));
        const unsigned address_bits =
            64 - __builtin_clzll(*std::max_element(_extents.begin(), _extents.end()) |
                                 (huge_page_bytes - 1));
        return {"solved from counters",
                _slices,
                address_bits,
                map.masks(output_bits),
                {},
                _origin,
                map.undecided(first_bit, address_bits)};
    }

    /// Asks about lines on which the remaining shifts disagree. If none fits, the sequence is too
    /// short, and the final check will refuse whatever is returned.
    unsigned shift_of(uint64_t block, std::vector<unsigned> shifts) const {
        while (shifts.size() > 1) {
            const size_t index = first_difference(_sequence, shifts.front(), shifts.back());
            keep_fitting(shifts, _sequence, index, _oracle(block + index * line_bytes));
        }
        return shifts.empty() ? 0 : shifts.front();
    }

    std::optional<SliceFunction> checked(SliceFunction function) const {
        if (!predicts(function, _oracle, _extents, huge_page_bytes))
            return std::nullopt;
        return function;
    }

    const SliceOracle &_oracle;
    unsigned _slices;
    const std::vector<uint64_t> &_extents;
    uint64_t _origin;
    Sequence _sequence; ///< the slices of the lines from the origin on
};

/// Writes a function as a table with a mask for each bit of its index, which can take any shift.
void make_table(SliceFunction &function) {
    if (function.sequence.empty()) {
        for (size_t bit = 0; bit < function.masks.size(); ++bit)
            function.masks[bit] ^= uint64_t{line_bytes} << bit;
        function.sequence.resize(function.slices);
        std::iota(function.sequence.begin(), function.sequence.end(), 0);
    }
    function.masks.resize(__builtin_ctzll(function.sequence.size()));
}

/// Makes a function cover `frame` too, and so twice as many addresses. Returns a mask under which
/// the new ones differ in parity from the old.
uint64_t admit(SliceFunction &function, uint64_t frame) {
    const auto excludes = [&](uint64_t mask) {
        return __builtin_parityll((frame ^ function.origin) & mask);
    };
    std::vector<uint64_t> &fixed = function.fixed_masks;
    const auto first = std::find_if(fixed.begin(), fixed.end(), excludes);
    const uint64_t freed = *first;
    fixed.erase(first);
    for (uint64_t &mask : fixed)
        mask ^= excludes(mask) ? freed : 0;
    return freed;
}

/// Finds the shift that the lines of `frames` have beyond the one that `function` gives them.
std::optional<unsigned> further_shift(const SliceFunction &function, const SliceOracle &oracle,
                                      const std::vector<uint64_t> &frames) {
    const Sequence &sequence = function.sequence;
    std::vector<unsigned> shifts = distinct_shifts(sequence);
    for (const uint64_t frame : frames)
        for (uint64_t line = frame; line < frame + page_bytes && shifts.size() > 1;
             line += line_bytes) {
            const size_t index =
                (line / line_bytes % sequence.size()) ^ parities(line, function.masks);
            const auto disagrees = [&](unsigned shift) {
                return sequence[index ^ shift] != sequence[index ^ shifts.front()];
            };
            if (std::any_of(shifts.begin(), shifts.end(), disagrees))
                keep_fitting(shifts, sequence, index, oracle(line));
        }
    return shifts.size() == 1 ? std::optional(shifts.front()) : std::nullopt;
}

/// Adds `shift` for the addresses whose parity under `mask` is not that of the origin.
void add_shift(SliceFunction &function, uint64_t mask, unsigned shift) {
    for (size_t bit = 0; bit < function.masks.size(); ++bit)
        function.masks[bit] ^= shift >> bit & 1 ? mask : 0;
    if (__builtin_parityll(function.origin & mask)) {
        const Sequence before = function.sequence;
        for (size_t index = 0; index < before.size(); ++index)
            function.sequence[index] = before[index ^ shift];
    }
}

} // namespace

std::optional<SliceFunction> solve_function(const SliceOracle &oracle, unsigned slices,
                                            const std::vector<uint64_t> &extents) {
    Solver solver(oracle, slices, extents);
    std::optional<SliceFunction> function = solver.linear();
    for (unsigned bits = 1; !function && bits <= max_sequence_bits; ++bits)
        function = solver.table(bits);
    return function;
}

std::optional<SliceFunction> extend_function(SliceFunction function, const SliceOracle &oracle,
                                             const std::vector<uint64_t> &frames) {
    make_table(function);
    while (*std::max_element(frames.begin(), frames.end()) >> function.address_bits)
        function.fixed_masks.push_back(uint64_t{1} << function.address_bits++);
    for (const uint64_t frame : frames) {
        if (function.covers(frame))
            continue;
        const uint64_t mask = admit(function, frame);
        std::vector<uint64_t> admitted;
        std::copy_if(frames.begin(), frames.end(), std::back_inserter(admitted), [&](uint64_t one) {
            return function.covers(one) && __builtin_parityll((one ^ function.origin) & mask);
        });
        const std::optional<unsigned> shift = further_shift(function, oracle, admitted);
        if (!shift)
            return std::nullopt;
        add_shift(function, mask, *shift);
    }
    if (!predicts(function, oracle, frames, page_bytes))
        return std::nullopt;
    return function;
}

} // namespace nearslice
