// What placement adds to a process's start: a full probe, then pools under `auto`.
#include "base/clock.hh"
#include "commands.hh"
#include "memory/pool_set.hh"
#include "memory/private_eal.hh"
#include "slice/probe.hh"
#include "summary/summary.hh"

#include <iostream>
#include <nlohmann/json.hpp>

namespace nearslice {

void start_up_command(unsigned cpu, unsigned mbufs) {
    constexpr unsigned mbufs_per_mebibyte = 240;
    start_private_eal({cpu}, 64 + mbufs / mbufs_per_mebibyte);
    const uint64_t start_ns = steady_ns();
    SliceMap map = probe_slices(Machine::real(), {cpu});
    PoolRequest request;
    request.mbufs_by_cpu[cpu] = mbufs;
    request.drift = Drift::automatic;
    const PoolSet pools(request, map);
    std::cout << Json{{"seconds", static_cast<double>(steady_ns() - start_ns) / ns_per_second}}
              << '\n';
}

} // namespace nearslice
