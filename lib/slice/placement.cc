#include "slice/placement.hh"

#include "base/error.hh"
#include "base/text.hh"

#include <array>

namespace nearslice {

std::vector<unsigned> members(SliceSet set) {
    std::vector<unsigned> slices;
    for (; set; set &= set - 1)
        slices.push_back(__builtin_ctzll(set));
    return slices;
}

Placement Placement::parse(std::string_view name) {
    constexpr std::string_view separators = " \t-:+";
    for (const Kind kind : {stock, automatic, nearest, nearest_half, farthest})
        if (find_name(name, {Placement{kind}.name()}, separators))
            return {kind};
    const std::string text = lower_case(name);
    const std::vector<std::string_view> words = split(text, separators);
    if (words.size() == 2 && words[0] == "nearest")
        if (const unsigned count = parse_unsigned(words[1], SliceMap::max_slices).value_or(0))
            return {nearest, count};
    // A dash between numbers could be taken for a range.
    if (words.size() > 1 && words[0] == "slices" && text.find('-') == std::string::npos) {
        Placement placement{listed};
        for (size_t i = 1; i < words.size(); ++i) {
            const std::optional<uint32_t> slice =
                parse_unsigned(words[i], SliceMap::max_slices - 1);
            if (!slice)
                throw InputError(quote(words[i]), " in placement ", quote(name),
                                 " is not a slice number");
            placement.list |= SliceSet{1} << *slice;
        }
        return placement;
    }
    throw InputError("unknown placement ", quote(name),
                     ": use stock, auto, nearest, nearest-K, nearest-half, farthest or slices:A+B");
}

std::string Placement::name() const {
    constexpr std::array names = {"stock", "auto", "nearest", "nearest-half", "farthest"};
    if (kind == nearest && count != 1)
        return concat("nearest-", count);
    if (kind != listed)
        return names[kind];
    std::string text;
    for (const unsigned slice : members(list))
        text += concat(text.empty() ? "slices:" : "+", slice);
    return text;
}

SliceSet Placement::slices(const std::vector<unsigned> &order) const {
    if (order.empty())
        return 0;
    if (kind == farthest)
        return SliceSet{1} << order.back();
    if (kind == listed ? members(list).back() >= order.size() : count > order.size())
        throw InputError("placement ", name(), " is out of range: this map has slices 0 to ",
                         order.size() - 1);
    if (kind == listed)
        return list;
    SliceSet set = 0;
    for (size_t rank = 0; rank < (kind == nearest_half ? order.size() / 2 : count); ++rank)
        set |= SliceSet{1} << order[rank];
    return set;
}

std::vector<Placement> nearest_few(unsigned slices) {
    std::vector<Placement> few = {{Placement::nearest}};
    for (const unsigned count : {2U, slices / 2})
        if (count > few.back().count && count <= slices / 2)
            few.push_back({Placement::nearest, count});
    return few;
}

Lines lines_in(const SliceMap &map, unsigned cpu, Region region, SliceSet wanted,
               size_t max_count) {
    Lines lines;
    for (size_t at = 0; at < region.bytes && lines.size() < max_count; at += line_bytes)
        if (contains(wanted, map.slice_of(cpu, region.base + at)))
            lines.push_back(region.base + at);
    return lines;
}

Drift parse_drift(std::string_view text) {
    const std::string word = lower_case(text);
    if (word == "auto")
        return Drift::automatic;
    if (const std::optional<bool> on = parse_boolean(word); on || word == "on" || word == "off")
        return on.value_or(word == "on") ? Drift::on : Drift::off;
    throw InputError("drift cannot be ", quote(text), ": use auto, on or off");
}

} // namespace nearslice
