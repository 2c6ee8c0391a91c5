// The daemon's TOML file. docs/partitioning.md has its keys.
#pragma once

#include "a4/policy.hh"

#include <functional>

namespace nearslice {

/// What stands for a workload in the cache model. Sizes are of the machine that is modelled.
struct A4Stream {
    uint64_t bytes = 0;   ///< the working set, or the ring of I/O buffers
    uint64_t backlog = 0; ///< how far reading lags the device
    double rate = 1;      ///< relative to the others
    double touched = 1;   ///< the share of I/O lines that the CPU reads
    bool sequential = false;
    uint64_t state_bytes = 0; ///< of an I/O workload's own tables, read once for each line
    unsigned first_step = 0;
    unsigned end_step = UINT32_MAX;
};

struct A4Member : A4Workload {
    unsigned line = 0;
    std::vector<unsigned> cores;
    std::vector<unsigned> pids;
    std::string pid_file;
    std::string command; ///< for `nearslice experiment a4`
    std::vector<std::string> devices;
    std::vector<unsigned> iio_units; ///< none, or one for each device
    std::optional<A4Stream> stream;
};

struct A4Config {
    std::string path;
    unsigned settings_line = 1;
    A4Settings settings;
    double sample_seconds = 1;
    unsigned simulated_ways = 11;
    std::vector<A4Member> members;

    /// Throws InputError, with the line.
    static A4Config load(const std::string &path);

    /// Gives an InputError from `check` the file's name and `line`.
    void at_line(unsigned line, const std::function<void()> &check) const;

    /// Throws InputError, with the line, for ways that the machine lacks.
    A4Policy policy(const CatCapabilities &capabilities) const;
};

/// Reads default, isolate, or a letter from a to d. Throws InputError.
A4Stage parse_stage(std::string_view name);

} // namespace nearslice
