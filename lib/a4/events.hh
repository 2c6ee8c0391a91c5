// The cache and I/O events of Intel's servers from Skylake-SP on. They are from Intel's tables,
// and have met only a fake sysfs. Each function throws Error if the PMU is absent.
#pragma once

#include "base/perf.hh"
#include "partition/root_port.hh"

namespace nearslice {

/// An uncore event, on the CPU that stands for its socket.
using SocketEvents = std::vector<std::pair<PerfEvent, unsigned>>;

/// Retired loads that hit and missed the MLC, and that hit and missed the LLC.
std::array<PerfEvent, 4> load_events();

/// Devices' writes of whole lines that hit, or missed, in any slice.
SocketEvents dca_events(bool hits);

/// Lines read from and written to memory.
SocketEvents memory_events();

/// Four-byte words from the devices under a port to memory.
SocketEvents inbound_events(const RootPort &port);

/// Several counters as one.
class CounterSum {
public:
    CounterSum() = default;
    explicit CounterSum(const SocketEvents &events);

    void add(PerfCounter counter) { _counters.push_back(std::move(counter)); }

    /// Since the last call. It reads all, and notes any error in `failure`.
    uint64_t advance(std::string &failure);

private:
    std::vector<PerfCounter> _counters;
};

} // namespace nearslice
