#include "slice/function_import.hh"

#include "base/cpu.hh"
#include "base/error.hh"
#include "base/text.hh"
#include "base/text_file.hh"

#include <algorithm>
#include <functional>

namespace nearslice {
namespace {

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
