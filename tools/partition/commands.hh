// The subcommands for cache partitions. main.cc parses their options.
#pragma once

#include "partition/partitioner.hh"

#include <iostream>

namespace nearslice {

struct PartitionOptions {
    std::string backend = "resctrl";
    bool dry_run = false;
    bool json = false;

    std::string name; // set
    std::string ways;
    std::string code;
    std::optional<std::string> cpus;
    std::vector<unsigned> processes;
    bool keep = false;
    bool take = false;

    std::string serial; // agent
    std::string monitor;

    PartitionerOptions partitioner() const { return {backend, dry_run ? &std::cout : nullptr}; }
};
void partition_show_command(const PartitionOptions &options);
void partition_set_command(const PartitionOptions &options);
void partition_restore_command(const PartitionOptions &options);
void partition_agent_command(const PartitionOptions &options);

struct A4Options {
    std::string config;
    std::string stage;
    std::vector<std::string> only;
    std::vector<std::string> ways; ///< each NAME=MASK
    std::string record;
    std::string replay;
    bool simulate = false;
    uint32_t steps = 0;
    uint32_t seed = 1;
};
void a4_command(const A4Options &options, const PartitionerOptions &partitioner);

// The rest serve the Python commands.

/// The workloads of a configuration, as JSON.
void a4_workloads_command(const std::string &path);

/// One round of the four workloads, as JSON. `peer` is a UDP echo server, or empty for loopback.
void workloads_command(unsigned cpu, unsigned requests, const std::string &peer);

/// Rounds of a victim, sized in eighths of L2, and a noisy neighbour, as JSON.
void isolation_command(unsigned cpu, unsigned l2_eighths);

/// Reads `bytes` of memory until it is stopped.
[[noreturn]] void memory_load_command(size_t bytes, bool sequential);

} // namespace nearslice
