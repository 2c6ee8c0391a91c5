// The cache and I/O events of Intel's servers from Skylake-SP on. They are from Intel's tables,
// and have met only a fake sysfs. Each function throws Error if the PMU is absent.
#pragma once

#include "base/perf.hh"
#include "partition/root_port.hh"

namespace nearslice {

/// Groups of uncore events, each on the CPU that stands for its socket.
using SocketEvents = std::vector<std::pair<std::vector<PerfEvent>, unsigned>>;

/// Retired loads that hit and missed the MLC, and that hit and missed the LLC.
std::vector<PerfEvent> load_events();

/// Devices' writes of whole lines that hit, and that missed, in each slice.
SocketEvents dca_events();

/// Lines read from, and written to memory.
SocketEvents memory_events();

/// Four-byte words from the devices under a port to memory.
SocketEvents inbound_events(const RootPort &port);

/// Several groups as one.
class CounterSum {
public:
    CounterSum() = default;
    explicit CounterSum(const SocketEvents &events);

    void add(PerfGroup group) { _groups.push_back(std::move(group)); }

    /// Since the last call. It reads all, and notes any error in `failure`.
    PerfGroup::Counts advance(std::string &failure);

private:
    std::vector<PerfGroup> _groups;
};

} // namespace nearslice
