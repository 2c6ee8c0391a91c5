#include "slice/counters.hh"

#include "base/error.hh"

#include <algorithm>

namespace nearslice {

unsigned SliceCounters::poll(const char *line) {
    constexpr unsigned attempts = 12;
    constexpr unsigned first_touches = 500;
    for (unsigned attempt = 1; attempt <= attempts; ++attempt) {
        const unsigned touches = attempt * first_touches;
        std::vector<uint64_t> counts = lookups(line, touches);
        const auto top = std::max_element(counts.begin(), counts.end());
        const auto slice = static_cast<unsigned>(top - counts.begin());
        const bool counted = *top >= touches * 95 / 100;
        // The true slice counts every touch. If no other came near that, this one must be it.
        counts.erase(top);
        if (counted && *std::max_element(counts.begin(), counts.end()) < touches / 2)
            return slice;
    }
    throw Error("no counter stood out in ", attempts,
                " tries: the machine is too busy, or some slices have no counter");
}

} // namespace nearslice
