#include "partition/cat.hh"

#include "base/error.hh"
#include "base/text.hh"

namespace nearslice {

WayMask parse_ways(std::string_view text) {
    if (const std::vector<std::string_view> words = split(text, " \t"); words.size() == 1)
        if (const std::optional<uint64_t> mask = parse_hex(words[0]))
            return *mask;
    throw InputError(quote(text), " is not a mask of ways: give one in hexadecimal, like 0x0f0");
}

void CatCapabilities::check(WayMask mask) const {
    const auto refuse = [&](const auto &...why) {
        throw InputError("mask ", format_hex(mask), why...);
    };
    if (mask == 0 || mask & ~all())
        refuse(" is out of range: give some of the ", ways, " ways in ", format_hex(all()));
    const WayMask shifted = mask >> __builtin_ctzll(mask);
    if (!sparse && shifted & (shifted + 1))
        refuse(" has a hole: this processor takes only adjacent ways");
    if (static_cast<unsigned>(__builtin_ctzll(~shifted)) < min_ways)
        refuse(" is too narrow: give at least ", min_ways, " adjacent ways");
    if (ways == 11 && mask == 0x400)
        refuse(" would act as 0x600, as the top two of 11 ways cannot be split: give that");
}

std::string CatCapabilities::picture(WayMask mask, char set) const {
    std::string text;
    for (unsigned way = ways; way-- > 0;)
        text += mask >> way & 1 ? set : '.';
    return text;
}

std::optional<CatClass> CatBackend::find(const std::string &name) const {
    for (const CatClass &one : classes())
        if (one.name == name)
            return one;
    return std::nullopt;
}

std::string format_masks(const WayMasks &masks) {
    std::string text;
    for (const auto &[id, mask] : masks)
        text += concat(text.empty() ? "" : ";", id, '=', format_hex(mask).substr(2));
    return text;
}

WayMasks parse_masks(std::string_view text) {
    WayMasks masks;
    for (const std::string_view entry : split(text, ";")) {
        const std::vector<std::string_view> sides = split(entry, "= ");
        const std::optional<uint32_t> id =
            sides.size() == 2 ? parse_unsigned(sides[0], UINT32_MAX) : std::nullopt;
        if (!id || masks.count(*id))
            throw InputError(quote(entry),
                             " is not a new cache id with a mask: give them like 0=7ff;1=f");
        masks[*id] = parse_ways(sides[1]);
    }
    return masks;
}

} // namespace nearslice
