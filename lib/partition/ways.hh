// Way masks, and what a machine's CAT allows.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace nearslice {

using WayMask = uint64_t;
using WayMasks = std::map<unsigned, WayMask>; ///< by cache id

constexpr WayMask way_run(unsigned first, unsigned count) {
    return ((WayMask{1} << count) - 1) << first;
}

/// Hexadecimal, with or without 0x. Throws InputError.
WayMask parse_ways(std::string_view text);

struct CatFacts {
    unsigned ways = 0;
    unsigned least_ways = 1;
    bool sparse = false;  ///< whether a mask may have holes
    WayMask ddio = 0;     ///< the ways that devices may fill
    unsigned classes = 0; ///< with the default one
    bool cdp = false;
    std::vector<unsigned> cache_ids{};

    WayMask all() const { return way_run(0, ways); }

    /// Throws InputError with the rule that `mask` breaks.
    void check(WayMask mask) const;

    /// A character for each way, the highest first.
    std::string picture(WayMask mask, char set = '#') const;
};

} // namespace nearslice
