// One stretch of DPDK memory, which devices can reach and secondary processes can map.
#pragma once

#include "base/pages.hh"

#include <string>

struct rte_memzone;

namespace nearslice {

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

} // namespace nearslice
