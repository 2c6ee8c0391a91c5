// What the kernel knows of the processors and their caches, and how to run on a chosen one.
#pragma once

#include <cstdint>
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

/// Returns the CPUs that the calling thread may run on, in rising order.
std::vector<unsigned> allowed_cpus();

/// Returns the CPUs to measure from by default. They are the allowed ones, and with them the
/// isolated ones, unless the user has narrowed the affinity.
std::vector<unsigned> usable_cpus();

/// Leaves signals to the program's other threads, and moves the calling one to `cpus`, if any.
void become_background_thread(const std::vector<unsigned> &cpus);

/// These return the sizes of the caches, or those of a recent server if the kernel does not tell.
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

/// Returns the first line of a small file, or nothing if it cannot be read.
std::optional<std::string> first_line(const std::string &path);

/// Returns the number that such a file starts with, as in "1024K" or "4-7,12".
uint64_t leading_number(const std::string &path, uint64_t otherwise);

/// Returns /sys, or $NEARSLICE_SYSFS if a test has set that.
std::string sysfs_root();

class Topology {
public:
    explicit Topology(std::string sysfs = "/sys") : _sysfs(std::move(sysfs)) {}

    /// Returns the lowest CPU among the SMT siblings of `cpu`.
    unsigned core_of(unsigned cpu) const;

    /// Returns the lowest CPU that shares a last-level cache with `cpu`. Slices belong to one such
    /// cache.
    unsigned llc_of(unsigned cpu) const;

    int node_of(unsigned cpu) const;
    bool has_several_nodes() const;

    /// Returns the bytes in a node's free huge pages, of every size.
    uint64_t free_huge_bytes(int node) const;

private:
    std::string folder(unsigned cpu) const;

    std::string _sysfs;
};

} // namespace nearslice
