// DPDK for a program that needs its memory and rings, and nothing else of the machine.
#pragma once

#include <cstddef>
#include <vector>

namespace nearslice {

/// Starts DPDK with no huge pages, PCI scan, shared files or sockets, and lcore n on `cpus[n]`.
/// The calling thread becomes lcore 0. Once per process.
void start_private_eal(const std::vector<unsigned> &cpus, size_t mebibytes);

/// Gives DPDK a heap on transparent huge pages, for good, and returns its socket number. It stands
/// in for the huge pages of a real deployment, needs no privilege, and suits virtual devices only.
int add_transparent_heap(size_t mebibytes);

} // namespace nearslice
