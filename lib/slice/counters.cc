#include "slice/counters.hh"

#include "base/cpu.hh"
#include "base/error.hh"

#include <algorithm>
#include <x86intrin.h>

namespace nearslice {

namespace {

using Terms = Pmu::Terms;

/// Encodes the LLC_LOOKUP event. Where the PMU has a filter on line state, the event counts nothing
/// without it.
Terms intel_lookups(const std::string &family, const Pmu &pmu) {
    const bool filtered = pmu.has("filter_state");
    if (family == "uncore_cbox_")
        return filtered ? Terms{{"event", 0x34}, {"umask", 0x11}, {"filter_state", 0x3f}}
                        : Terms{{"event", 0x34}, {"umask", 0x8f}};
    return filtered ? Terms{{"event", 0x34}, {"umask", 0x03}, {"filter_state", 0xf1}}
                    : Terms{{"event", 0x34}, {"umask", 0x1bc1ff}};
}

class PerfCounters : public LookupCounters {
public:
    PerfCounters(const std::vector<PerfEvent> &events, unsigned cpu) {
        for (const PerfEvent &event : events)
            _counters.emplace_back(std::vector{event}, static_cast<int>(cpu));
    }

    std::vector<uint64_t> lookups(const char *line, unsigned touches) override {
        advance();
        for (unsigned i = 0; i < touches; ++i) {
            _mm_clflush(line);
            _mm_mfence();
            static_cast<void>(*static_cast<const volatile char *>(line));
            _mm_lfence();
        }
        return advance();
    }

private:
    std::vector<uint64_t> advance() {
        std::vector<uint64_t> counts;
        counts.reserve(_counters.size());
        for (PerfGroup &counter : _counters)
            counts.push_back(counter.advance()[0]);
        return counts;
    }

    std::vector<PerfGroup> _counters;
};

} // namespace

unsigned LookupCounters::poll(const char *line) {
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

std::vector<PerfEvent> find_uncore_events(const std::string &sysfs) {
    std::vector<PerfEvent> events;
    for (const std::string family : {"uncore_cha_", "uncore_cbox_"})
        for (unsigned slice = 0; Pmu(sysfs, concat(family, slice)).exists(); ++slice) {
            const Pmu pmu(sysfs, concat(family, slice));
            events.push_back(pmu.encode(intel_lookups(family, pmu)));
        }

    // Without a thread mask, Linux ignores sliceid and counts all slices.
    constexpr unsigned amd_slices = 8;
    if (const Pmu amd(sysfs, "amd_l3"); amd.has("sliceid"))
        for (unsigned slice = 0; slice < amd_slices; ++slice)
            events.push_back(amd.encode({{"event", 0x04},
                                         {"umask", 0xff},
                                         {"sliceid", slice},
                                         {"enallslices", 0},
                                         {"enallcores", 1},
                                         {"threadmask", 3}}));
    if (events.size() < 2)
        throw Error("the kernel shows no counter for each slice");
    if (events.size() > lines_per_page)
        throw Error("there are ", events.size(), " slices, and a map holds ", lines_per_page);
    return events;
}

std::unique_ptr<LookupCounters> open_uncore(const std::vector<PerfEvent> &events, unsigned cpu) {
    return std::make_unique<PerfCounters>(events, cpu);
}

} // namespace nearslice
