// What DPDK knows of a port, and the settings of its RSS.
#pragma once

#include "base/json.hh"

#include <cstdint>
#include <string>
#include <vector>

namespace nearslice {

/// Returns the name of a port's driver, like net_mlx5.
std::string driver_of(uint16_t port);

/// Returns whether a port is of hardware, or bonds such ports, as opposed to being virtual.
bool is_nic(uint16_t port);

/// Asks the driver, which may take a system call.
bool link_is_up(uint16_t port);

/// Returns a port's driver, address, link, queues and counts.
Json describe_port(uint16_t port);

/// Receive-side scaling: a Toeplitz hash of each packet under `key` picks an entry of `queues`.
struct Rss {
    std::vector<uint8_t> key;
    std::vector<uint16_t> queues;
};

/// Returns zeros of the sizes that a NIC takes. They are empty if it has no RSS.
Rss blank_rss(uint16_t port);

/// Returns the table of queues, which is empty if the port has none.
std::vector<uint16_t> read_rss_table(uint16_t port);

/// These return 0, or a negated errno.
int write_rss_table(uint16_t port, const std::vector<uint16_t> &queues);
int write_rss(uint16_t port, const Rss &rss);

/// Has RSS spread packets evenly over these queues, if the port has RSS and a choice of queues.
/// Throws Error if it refuses.
void spread_over(uint16_t port, const std::vector<uint16_t> &queues);

} // namespace nearslice
