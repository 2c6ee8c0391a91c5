// The cache and I/O events of Intel's servers from Skylake-SP on. They are from Intel's tables, and
// have been tested only against a fake sysfs. Each function throws Error if the PMU is absent.
#pragma once

#include "base/perf.hh"
#include "partition/root_port.hh"

namespace nearslice {

/// Groups of uncore events, each on the CPU that stands for its socket.
using SocketEvents = std::vector<std::pair<std::vector<PerfEvent>, unsigned>>;

/// These events count retired loads that hit and missed the MLC, and that hit and missed the LLC.
std::vector<PerfEvent> load_events();

/// These count the devices' writes of whole lines that hit, and that missed, in each slice.
SocketEvents dca_events();

/// These count the lines read from memory, and those written to it.
SocketEvents memory_events();

/// These count the four-byte words that the devices under a port write to memory. From
/// Sapphire Rapids on, the kernel does not tell the port's IIO unit, so the user has to.
SocketEvents inbound_events(const RootPort &port, std::optional<unsigned> iio_unit);

/// Adds up the counts of several groups.
class CounterSum {
public:
    void add(PerfGroup group) { _groups.push_back(std::move(group)); }
    void add_all(const SocketEvents &events);

    /// Returns the counts since the last call. It reads every group, and puts any error in
    /// `failure`.
    PerfGroup::Counts advance(std::string &failure);

private:
    std::vector<PerfGroup> _groups;
};

} // namespace nearslice
