// Starts DPDK, and takes memory from it.
#pragma once

#include "base/error.hh"
#include "base/pages.hh"

#include <cstddef>
#include <rte_memzone.h>
#include <string>
#include <vector>

namespace nearslice {

/// Starts DPDK with no huge pages, PCI scan, shared files or sockets, and lcore n on `cpus[n]`.
/// The calling thread becomes lcore 0. Call it once in a process.
void start_private_eal(const std::vector<unsigned> &cpus, size_t mebibytes);

bool is_secondary();

/// Returns the CPUs that DPDK leaves for work beside its polling threads.
std::vector<unsigned> spare_cpus();

/// Returns a name that no other object of a living process has. In a secondary, an object of that
/// name may be left from one that has ended, and is then this one's to use or free.
std::string unique_dpdk_name();

/// Returns the DPDK socket whose memory is nearest `cpu`. Without huge pages there is only one.
int local_socket(unsigned cpu);

class OutOfDpdkMemory : public Error {
public:
    using Error::Error;
};

/// Throws an OutOfDpdkMemory that says that `bytes` for `purpose` could not be had from DPDK: how
/// much can, and how to get more.
[[noreturn]] void throw_out_of_dpdk_memory(size_t bytes, const std::string &purpose, int socket);

/// One stretch of DPDK memory, which devices can reach and secondary processes can map.
class Arena {
public:
    /// Reserves a memzone that is page-aligned and faulted in. `purpose` goes into the error if the
    /// memory is lacking.
    Arena(size_t bytes, int socket, const std::string &purpose);
    ~Arena() { rte_memzone_free(_zone); }
    Arena(const Arena &) = delete;
    Arena &operator=(const Arena &) = delete;

    Region region() const { return {static_cast<char *>(_zone->addr), _zone->len}; }
    size_t page_size() const { return _zone->hugepage_sz; }

private:
    const rte_memzone *_zone;
};

/// A DPDK heap on transparent huge pages, for when DPDK has no huge pages of its own. It is private
/// to this process, and devices cannot reach it.
class TransparentHeap {
public:
    explicit TransparentHeap(size_t bytes);

    /// All that was allocated from it must have been freed.
    ~TransparentHeap();

    /// Returns the socket number by which DPDK's allocators know the heap.
    int socket() const;

private:
    std::string _name;
    Pages _pages;
};

} // namespace nearslice
