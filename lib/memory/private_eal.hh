// DPDK for a program that needs its memory and rings, and nothing else of the machine.
#pragma once

#include <cstddef>
#include <vector>

namespace nearslice {

/// Starts DPDK with no huge pages, PCI scan, shared files or sockets, and lcore n on `cpus[n]`.
/// The calling thread becomes lcore 0. Once per process.
void start_private_eal(const std::vector<unsigned> &cpus, size_t mebibytes);

} // namespace nearslice
