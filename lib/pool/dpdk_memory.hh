// One stretch of DPDK memory, which devices can reach and secondary processes can map.
#pragma once

#include "base/pages.hh"

#include <cstddef>
#include <string>
#include <vector>

struct rte_memzone;

namespace nearslice {

/// Starts DPDK with no huge pages, PCI scan, shared files or sockets, and lcore n on `cpus[n]`.
/// The calling thread becomes lcore 0. Once per process.
void start_private_eal(const std::vector<unsigned> &cpus, size_t mebibytes);

bool is_secondary();

/// A name that no other object of a living process has. In a secondary, an object of that name may
/// be left from one that has ended, and is then this one's to use or free.
std::string unique_dpdk_name();

/// The DPDK socket whose memory is nearest `cpu`. Without huge pages there is only one.
int local_socket(unsigned cpu);

/// Says that `bytes` for `purpose` could not be had from DPDK: how much can, and how to get more.
[[noreturn]] void throw_out_of_dpdk_memory(size_t bytes, const std::string &purpose, int socket);

class Arena {
public:
    /// Page-aligned and faulted in. `purpose` goes into the error if the memory is lacking.
    Arena(size_t bytes, int socket, const std::string &purpose);
    ~Arena();
    Arena(const Arena &) = delete;
    Arena &operator=(const Arena &) = delete;

    Region region() const;

    /// The size of the pages behind it.
    size_t page_size() const;

private:
    const rte_memzone *_zone;
};

/// It is private to this process, and devices cannot reach it.
class TransparentHeap {
public:
    explicit TransparentHeap(size_t bytes);

    /// All that was allocated from it must have been freed.
    ~TransparentHeap();
    TransparentHeap(const TransparentHeap &) = delete;
    TransparentHeap &operator=(const TransparentHeap &) = delete;

    /// What DPDK's allocators know it by.
    int socket() const;

private:
    std::string _name;
    Pages _pages;
};

} // namespace nearslice
