// Which slice holds a line, and how far each slice is from each CPU.
#pragma once

#include "base/cpu.hh"
#include "base/pages.hh"

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace nearslice {

/// Built at start-up and only read afterwards, when any thread may use it.
class SliceMap {
public:
    enum class Method {
        none,      ///< no slices showed
        period,    ///< the offset in the page decides the slice
        lines,     ///< each line is timed; a "slice" is then a latency band as one CPU sees it
        simulated, ///< a made-up period, for tests
    };

    /// For each CPU, the load latency of each slice in time-stamp-counter cycles.
    using Latencies = std::map<unsigned, std::vector<double>>;

    static constexpr unsigned most_slices = lines_per_page;
    static constexpr unsigned unknown = most_slices;

    SliceMap(Method method, Latencies latencies);

    /// A map of `slices` (a power of two) in which CPU n is nearest slice n, as on a ring.
    static SliceMap simulated(unsigned slices, const std::vector<unsigned> &cpus);

    Method method() const { return _method; }
    const char *method_name() const;
    unsigned slices() const { return _slices; }
    const Latencies &latencies() const { return _latencies; }
    void set_latencies(unsigned cpu, std::vector<double> row) { _latencies[cpu] = std::move(row); }

    /// Both give `unknown` for a map without slices.
    unsigned nearest(unsigned cpu) const;
    unsigned farthest(unsigned cpu) const;

    /// Whether slice_of() knows only memory that survey() has seen.
    bool needs_survey() const { return _method == Method::lines; }

    /// Learns `region`, which is page-aligned and faulted in, as `cpu` sees it.
    void survey(unsigned cpu, Region region);

    /// Drops what was learnt of a region that is about to be freed.
    void forget(Region region);

    unsigned slice_of(unsigned cpu, uintptr_t address) const {
        if (needs_survey())
            return surveyed_slice_of(cpu, address);
        return _slices ? address / line_bytes & (_slices - 1) : unknown;
    }

    unsigned slice_of(unsigned cpu, const void *address) const {
        return slice_of(cpu, reinterpret_cast<uintptr_t>(address));
    }

private:
    struct Survey {
        unsigned cpu;
        uintptr_t base;
        std::vector<uint8_t> bands;
    };

    unsigned surveyed_slice_of(unsigned cpu, uintptr_t address) const;

    Method _method;
    Latencies _latencies;
    unsigned _slices;
    std::vector<Survey> _surveys;
};

} // namespace nearslice
