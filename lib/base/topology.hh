// How the CPUs are arranged, from sysfs.
#pragma once

#include <optional>
#include <string>

namespace nearslice {

/// The first line of a small file; nothing if it cannot be read.
std::optional<std::string> first_line(const std::string &path);

/// /sys, or for tests $NEARSLICE_SYSFS.
std::string sysfs_root();

class Topology {
public:
    explicit Topology(std::string sysfs = "/sys") : _sysfs(std::move(sysfs)) {}

    /// The lowest CPU among the SMT siblings of `cpu`.
    unsigned core_of(unsigned cpu) const;

    /// The lowest CPU that shares a last-level cache with `cpu`. Slices belong to one such cache.
    unsigned llc_of(unsigned cpu) const;

    /// The NUMA node of `cpu`.
    int node_of(unsigned cpu) const;

private:
    std::string folder(unsigned cpu) const;

    std::string _sysfs;
};

} // namespace nearslice
