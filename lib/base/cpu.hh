// What the kernel knows of the processors, and running on a chosen one.
#pragma once

#include <cstddef>
#include <optional>
#include <sched.h>
#include <string>
#include <vector>

namespace nearslice {

inline constexpr size_t line_bytes = 64;
inline constexpr size_t page_bytes = 4096;
inline constexpr size_t huge_page_bytes = size_t{2} << 20;
inline constexpr size_t lines_per_page = page_bytes / line_bytes;

constexpr size_t round_up(size_t value, size_t unit) {
    return (value + unit - 1) / unit * unit;
}

/// The CPUs that the calling thread may run on, in rising order.
std::vector<unsigned> allowed_cpus();

/// Cache sizes. Where the processor does not tell, those of a recent server.
size_t l2_bytes();
size_t llc_bytes();

/// Keeps the calling thread on one CPU for a scope.
class ScopedPin {
public:
    explicit ScopedPin(unsigned cpu);
    ~ScopedPin();
    ScopedPin(const ScopedPin &) = delete;
    ScopedPin &operator=(const ScopedPin &) = delete;

private:
    cpu_set_t _previous{};
};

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
