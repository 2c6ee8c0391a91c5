#include "slice/function.hh"

#include "base/cpu.hh"
#include "base/error.hh"

#include <algorithm>
#include <set>

namespace nearslice {
namespace {

SliceFunction published(const char *name, unsigned slices, unsigned address_bits,
                        std::vector<uint64_t> masks, std::string_view digits = "") {
    SliceFunction function{name, slices, address_bits, std::move(masks), {}, 0, {}};
    for (const char digit : digits)
        function.sequence.push_back(digit - '0');
    return function;
}

} // namespace

unsigned parities(uint64_t value, const std::vector<uint64_t> &masks) {
    unsigned bits = 0;
    for (size_t i = 0; i < masks.size(); ++i)
        bits |= static_cast<unsigned>(__builtin_parityll(value & masks[i])) << i;
    return bits;
}

bool SliceFunction::covers(uint64_t physical) const {
    return physical >> address_bits == 0 &&
           std::none_of(fixed_masks.begin(), fixed_masks.end(), [&](uint64_t mask) {
               return __builtin_parityll((physical ^ origin) & mask);
           });
}

unsigned SliceFunction::slice_of(uint64_t physical) const {
    const unsigned p = parities(physical, masks);
    return sequence.empty() ? p : sequence[(physical / line_bytes % sequence.size()) ^ p];
}

void SliceFunction::validate() const {
    if (slices < 2 || slices > lines_per_page)
        throw InputError("it has ", slices, " slices, and 2 to ", lines_per_page, " are possible");
    if (address_bits < 12 || address_bits > 63)
        throw InputError("it covers ", address_bits, " address bits, and 12 to 63 are possible");
    if (masks.size() > 20)
        throw InputError("it has ", masks.size(), " masks, and the most is 20");
    if (fixed_masks.size() > 64)
        throw InputError("it has ", fixed_masks.size(), " fixed masks, and the most is 64");
    const size_t outcomes = size_t{1} << masks.size();
    if (sequence.empty()) {
        if (outcomes != slices)
            throw InputError("its ", masks.size(), " masks with no base sequence give ", outcomes,
                             " slices, not ", slices);
        return;
    }
    if ((sequence.size() & (sequence.size() - 1)) || sequence.size() < outcomes)
        throw InputError("its base sequence has ", sequence.size(),
                         " entries, and its masks need a ", "power of two of at least ", outcomes);
    const std::set<uint8_t> used(sequence.begin(), sequence.end());
    if (used.size() != slices || *used.rbegin() >= slices)
        throw InputError("its base sequence does not use exactly the slices 0 to ", slices - 1);
}

const std::vector<SliceFunction> &builtin_functions() {
    // Maurice et al., RAID 2015; McCalpin, doi:10.26153/tsw/14539; Morgan et al., IEEE S&P 2025.
    constexpr uint64_t a = 0x5b5f575440;
    constexpr uint64_t b = 0x6eb5faa880;
    constexpr uint64_t c = 0x3cccc93100;
    constexpr uint64_t d = 0x71aeeb1200;
    constexpr uint64_t e = 0x06d87f2c00;
    static const std::vector<uint64_t> client = {0x21ae7be000, 0x435cf7c000, 0x2717946000,
                                                 0x4e2f28c000, 0x1c5e518000, 0x38bca30000,
                                                 0x50d73de000};
    static const std::vector<SliceFunction> functions = {
        published("intel-2", 2, 39, {a}),
        published("intel-4", 4, 39, {a, b}),
        published("intel-6", 6, 39, client,
                  "0123143410320525103205250525143401235052505241431032414341435052"
                  "2301525032104341321043414341525023013414341425053210250525053414"),
        published("intel-8-xeon", 8, 38, {a, b, c}),
        published("intel-8-core", 8, 39, {a, d, e}),
        published("intel-10", 10, 39, client,
                  "0505363614142727141427270589369841417272509863895050636341897298"
                  "4141727250506363505063638941987205053636981489271414272789059836"),
        published("intel-16", 16, 38, {a, b, c, d})};
    return functions;
}

} // namespace nearslice
