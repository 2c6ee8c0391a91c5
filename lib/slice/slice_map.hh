// The slice map, which says which slice of the last-level cache holds a line, and how far each
// slice is from each CPU.
//
// Either the slices repeat within a page, and an address alone tells its slice, or the map
// classifies regions of memory line by line and knows only those. It never guesses: any other line
// is `unknown`.
#pragma once

#include "base/cpu.hh"
#include "base/json.hh"
#include "base/pages.hh"
#include "slice/function.hh"

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

namespace nearslice {

enum class Method {
    none,      ///< no slices showed
    period,    ///< by timing: the offset in the page decides the slice
    lines,     ///< by timing each line; a "slice" is then a latency band as one CPU sees it
    function,  ///< a published function of the physical address
    counters,  ///< a function solved from uncore counters
    simulated, ///< a made-up period, for tests
    assumed,   ///< a function that the user insists on, which timing has not confirmed
};

inline constexpr std::array method_names = {"none",     "timing",    "timing-per-line", "function",
                                            "counters", "simulated", "assumed"};

inline const char *method_name(Method method) {
    return method_names[static_cast<size_t>(method)];
}

/// Returns the indices of `latencies`, the lowest first.
std::vector<unsigned> nearest_first(const std::vector<double> &latencies);

/// A map is built at start-up and only read afterwards, when any thread may use it.
class SliceMap {
public:
    /// For each CPU, the load latency of each slice of its own cache, in TSC cycles.
    using Latencies = std::map<unsigned, std::vector<double>>;

    /// Gives the slice of each line of a region, or nothing if it cannot tell for some.
    using LineClassifier = std::function<std::vector<uint8_t>(unsigned cpu, Region region)>;

    /// How the map came about.
    struct Origin {
        std::optional<SliceFunction> function;
        std::vector<std::string> notes; ///< why each better source was passed over
        std::string fallback;           ///< why what was asked for is not in use; else empty
        bool from_profile = false;
    };

    /// The slice of each line of a region, as one CPU sees it.
    struct ClassifiedRegion {
        unsigned cpu;
        uintptr_t base;
        std::vector<uint8_t> slices;
    };

    static constexpr unsigned max_slices = lines_per_page;
    static constexpr unsigned unknown = max_slices;

    /// Without a `classifier`, the slices repeat in order from the start of each page.
    SliceMap(Method method, Latencies latencies, LineClassifier classifier = nullptr);

    /// Returns a map of `slices` (a power of two) in which CPU n is nearest slice n, as on a ring.
    static SliceMap simulated(unsigned slices, const std::vector<unsigned> &cpus);

    Method method() const { return _method; }
    unsigned slices() const { return _slices; }
    const Latencies &latencies() const { return _latencies; }
    void set_latencies(unsigned cpu, std::vector<double> row) { _latencies[cpu] = std::move(row); }
    Origin &origin() { return _origin; }
    const Origin &origin() const { return _origin; }

    /// Returns the slices, nearest first.
    std::vector<unsigned> order(unsigned cpu) const;

    /// Returns whether slice_of() knows only memory that classify() has seen.
    bool needs_classifier() const { return _classifier != nullptr; }

    /// Learns `region`, which is page-aligned and faulted in, as `cpu` sees it. If the classifier
    /// cannot, and nothing depends on this map yet, its fallback replaces the map. Otherwise the
    /// region stays unknown.
    void classify(unsigned cpu, Region region);

    /// Does the same, but returns false as soon as the fallback has replaced the map.
    bool classify_unless_replaced(unsigned cpu, Region region);

    void set_fallback(std::function<SliceMap()> make) { _make_fallback = std::move(make); }

    const std::vector<ClassifiedRegion> &classified_regions() const { return _classified; }
    void adopt(ClassifiedRegion known) { _classified.push_back(std::move(known)); }

    /// Drops what was learnt of a region that is about to be freed.
    void forget(Region region);

    unsigned slice_of(unsigned cpu, uintptr_t address) const {
        if (needs_classifier())
            return classified_slice_of(cpu, address);
        return _slices ? address / line_bytes & (_slices - 1) : unknown;
    }

    unsigned slice_of(unsigned cpu, const void *address) const {
        return slice_of(cpu, reinterpret_cast<uintptr_t>(address));
    }

private:
    unsigned classified_slice_of(unsigned cpu, uintptr_t address) const;

    Method _method;
    Latencies _latencies;
    unsigned _slices;
    LineClassifier _classifier;
    std::function<SliceMap()> _make_fallback;
    std::vector<ClassifiedRegion> _classified;
    Origin _origin;
};

/// The object of each CPU in `more_by_cpu` gains those fields.
Json summary(const SliceMap &map, const std::map<unsigned, Json> &more_by_cpu = {});

} // namespace nearslice
