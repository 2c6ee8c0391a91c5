#include "partition/ways.hh"

#include "base/error.hh"
#include "base/text.hh"

namespace nearslice {

WayMask parse_ways(std::string_view text) {
    if (const std::vector<std::string_view> words = split(text, " \t"); words.size() == 1)
        if (const std::optional<uint64_t> mask = parse_hex(words[0]))
            return *mask;
    throw InputError(quote(text), " is not a mask of ways: give one in hexadecimal, like 0x0f0");
}

void CatFacts::check(WayMask mask) const {
    const auto refuse = [&](const auto &...why) {
        throw InputError("mask ", format_hex(mask), why...);
    };
    if (mask == 0 || mask & ~all())
        refuse(" is out of range: give some of the ", ways, " ways in ", format_hex(all()));
    const WayMask shifted = mask >> __builtin_ctzll(mask);
    if (!sparse && shifted & (shifted + 1))
        refuse(" has a hole: this processor takes only adjacent ways");
    if (static_cast<unsigned>(__builtin_ctzll(~shifted)) < least_ways)
        refuse(" is too narrow: give at least ", least_ways, " adjacent ways");
    if (ways == 11 && mask == 0x400)
        refuse(" would act as 0x600, as the top two of 11 ways cannot be split: give that");
}

std::string CatFacts::picture(WayMask mask, char set) const {
    std::string text;
    for (unsigned way = ways; way-- > 0;)
        text += mask >> way & 1 ? set : '.';
    return text;
}

} // namespace nearslice
