#include "slice/function.hh"

#include "base/cpu.hh"
#include "base/error.hh"
#include "base/text.hh"
#include "base/text_file.hh"

#include <algorithm>
#include <functional>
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

using Words = std::vector<std::string_view>;

/// Calls `take` with the words of each line that has any, and its number among those lines.
unsigned for_each_row(const std::string &path, const std::function<void(unsigned, Words)> &take) {
    unsigned rows = 0;
    for_each_line(path, {"slice table", 4 << 20}, [&](std::string_view line) {
        if (const Words words = split(line.substr(0, line.find('#')), " \t,;"); !words.empty())
            take(rows++, words);
    });
    return rows;
}

unsigned number(std::string_view word, unsigned limit, const char *meaning) {
    if (const std::optional<uint32_t> value = parse_unsigned(word, limit))
        return *value;
    throw InputError(quote(word), " is not ", meaning, ": expected a number up to ", limit);
}

void add_masks(SliceFunction &function, const Words &words) {
    for (const std::string_view word : words) {
        const std::optional<uint64_t> mask = parse_hex(word);
        if (!mask)
            throw InputError(quote(word), " is not a mask: expected a hexadecimal number");
        function.masks.push_back(*mask);
    }
}

void add_sequence(SliceFunction &function, const Words &words) {
    for (const std::string_view word : words)
        function.sequence.push_back(number(word, lines_per_page - 1, "a slice"));
}

SliceFunction from_one_file(const std::string &path) {
    SliceFunction function;
    const unsigned rows = for_each_row(path, [&](unsigned row, const Words &words) {
        if (row < 2 && words.size() != 1)
            throw InputError("expected one number; if this is a masks file, name its base sequence "
                             "after it");
        if (row == 0)
            function.slices = number(words[0], lines_per_page, "a slice count");
        else if (row == 1)
            function.address_bits = number(words[0], 63, "a number of address bits");
        else
            (row == 2 ? add_masks : add_sequence)(function, words);
    });
    if (rows < 3)
        throw InputError(path, " is too short: expected lines with the slice count, the address "
                               "bits and the masks");
    return function;
}

SliceFunction from_two_files(const std::string &masks_path, const std::string &sequence_path) {
    SliceFunction function;
    unsigned lowest_bit = 0;
    const unsigned rows = for_each_row(masks_path, [&](unsigned row, const Words &words) {
        if (row > 0)
            return add_masks(function, words);
        if (words.size() != 2)
            throw InputError("expected the lowest and the highest address bit; name the masks file "
                             "first, and its base sequence second");
        lowest_bit = number(words[0], 26, "the lowest address bit");
        function.address_bits = number(words[1], 62, "the highest address bit") + 1;
    });
    if (rows < 2)
        throw InputError(masks_path, " is too short: expected the address bits, then the masks");
    while (!function.masks.empty() && function.masks.back() == 0)
        function.masks.pop_back();

    for_each_row(sequence_path,
                 [&](unsigned, const Words &words) { add_sequence(function, words); });
    if (function.sequence.size() * line_bytes != size_t{1} << lowest_bit)
        throw InputError(sequence_path, " has ", function.sequence.size(), " entries, and ",
                         masks_path, " needs ", (size_t{1} << lowest_bit) / line_bytes,
                         ": give the two files of one processor");
    function.slices = *std::max_element(function.sequence.begin(), function.sequence.end()) + 1;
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

SliceFunction import_function(const std::string &path, const std::string &sequence_path) {
    SliceFunction function =
        sequence_path.empty() ? from_one_file(path) : from_two_files(path, sequence_path);
    function.name = path.substr(path.rfind('/') + 1);
    try {
        function.validate();
    } catch (const InputError &error) {
        throw InputError(path, " is no slice function: ", error.what(), "; copy it again");
    }
    return function;
}

} // namespace nearslice
