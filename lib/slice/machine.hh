// All that finding slices asks of the hardware, so that tests can stand a simulated machine in.
#pragma once

#include "base/pages.hh"
#include "slice/counters.hh"
#include "slice/inference.hh"
#include "slice/slice_map.hh"

#include <functional>
#include <memory>
#include <string>

namespace nearslice {

struct Verification {
    /// How much sooner a chase reads lines of the nearest slice than random lines of the same
    /// pages.
    double gain_percent = 0;

    /// For each slice, the TSC cycles until a store to one of its lines has completed.
    std::vector<double> write_cycles;
};

class Machine {
public:
    virtual ~Machine() = default;

    /// Returns the machine that we run on.
    static Machine &real();

    /// Returns a text that tells this machine from others, those of the same model too.
    virtual std::string identity() const = 0;

    /// A guest's physical addresses are not the ones that the hardware hashes.
    virtual bool is_guest() const = 0;

    /// Returns a number that SMT siblings share.
    virtual unsigned core_of(unsigned cpu) const = 0;

    virtual int node_of(unsigned cpu) const = 0;

    /// Runs `work` on `cpu`. Memory that it touches first is local to that CPU.
    virtual void run_on(unsigned cpu, const std::function<void()> &work) = 0;

    // The rest act on the current CPU.

    /// Returns the latency at each offset in the page, from `rounds` chases over the same line of
    /// many pages.
    virtual OffsetProfile time_offsets(int rounds) = 0;

    /// Pushes `chunk`, of at most L2's size, out of L2, and times a load of each of its lines in
    /// the given `order`.
    virtual std::vector<double> time_loads(Region chunk, const std::vector<uint32_t> &order) = 0;

    /// Tests a finished map on fresh memory. `cpu` is the current one. The result is empty for a
    /// map without slices.
    virtual Verification verify(SliceMap &map, unsigned cpu) = 0;

    /// Returns the physical address of each page of `region`. Throws Error if they are hidden.
    virtual std::vector<uint64_t> frames(Region region) const = 0;

    /// Throws Error if there are none to be had.
    virtual std::unique_ptr<LookupCounters> open_counters() = 0;
};

/// Reads physical addresses from a file in the format of /proc/self/pagemap.
std::vector<uint64_t> read_frames(const std::string &pagemap, Region region);

/// Times each line of `region` from the current CPU. The region is page-aligned and faulted in, and
/// stays unchanged.
LineLatencies time_lines(Machine &machine, Region region);

} // namespace nearslice
