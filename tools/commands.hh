// The native subcommands. main.cc parses their options, so only it compiles the parser.
#pragma once

#include "kvs/workload.hh"
#include "loadgen/meter.hh"
#include "loadgen/plan.hh"

#include <optional>
#include <string>
#include <vector>

namespace nearslice {

struct ProbeOptions {
    std::vector<unsigned> cpus; ///< empty: all that we may use
    std::string method = "auto";
    std::string out;
    bool json = false;
};
void probe_command(const ProbeOptions &options);
void probe_import_command(const std::string &path, const std::string &sequence,
                          const std::string &out);

/// Reads hexadecimal physical addresses from standard input, and prints their slices.
void slice_of_command(const std::string &profile);

/// Prints the routes of `path` in one form, or the generated routes if it is empty.
void routes_command(const std::string &path);

struct TraceOptions {
    std::string in;
    std::string out;
    NormalForm form;
    unsigned snap_bytes = UINT32_MAX;
    std::optional<uint64_t> packets;

    bool json = false;  // info
    std::string detail; ///< a file for what `--plot` draws

    std::optional<uint32_t> flows; // synth
    uint64_t seed = 1;
    unsigned frame_bytes = 0;
    bool imix = false;
    std::optional<double> skew;

    bool pad = false; // convert
    bool anonymise = false;
    bool has_max_gap = false; ///< whether the user gave one
    std::string key;

    unsigned parts = 2; // split
};
void trace_info_command(const TraceOptions &options);
void trace_synth_command(const TraceOptions &options);
void trace_convert_command(const TraceOptions &options);
void trace_split_command(const TraceOptions &options);

void trace_kvs_command(const std::string &path, const KvWorkload &workload);

struct ExecOptions {
    std::vector<std::string> program;
    std::string placement = "auto";
    std::string profile;
    std::string statistics;
    size_t arena_bytes = 0;
    unsigned simulated_slices = 0;
};

/// Becomes the program.
[[noreturn]] void exec_command(const ExecOptions &options);

// The rest serve the Python commands, and print JSON.

struct RuleOptions {
    std::string routes;
    std::string trace;
    std::vector<unsigned> queues;
    size_t most_rules = 0;
};
void rules_command(const RuleOptions &options);

struct ReplayOptions {
    std::string trace;
    ReplayPlan plan;
    std::string routes;
    std::string chain = "router-napt-lb"; ///< or "forward", or "loopback" for none
    std::string placement = "nearest";
    std::string drift = "auto";
    std::string profile;
    MeterFiles files;
    std::vector<unsigned> cpus; ///< the generator's, then the chain's
    size_t mebibytes = 256;
};

/// Checks the inputs of a run as either host would read them, and describes the replay.
void plan_command(const ReplayOptions &options, const std::vector<std::string> &placements);

/// Throws InputError unless the built-in chain would take each NAME=VALUE.
void check_settings_command(const std::vector<std::string> &settings);

/// Which sources of a slice map this machine offers, for `nearslice doctor`.
void sources_command();

/// One run in the embedded host.
void embedded_command(const ReplayOptions &options);

// Parts of the placement benchmark. `cpus` are the writer's, then the reader's.
void placement_round_command(const std::vector<unsigned> &cpus, const std::vector<unsigned> &sizes);
void start_up_command(unsigned cpu, unsigned mbufs);
void drift_command(unsigned cpu, unsigned mbufs, double seconds);

// Parts of the allocator benchmark, with a thread on each of `cpus`.
void containers_command(const std::vector<unsigned> &cpus, const std::string &container,
                        size_t bytes, const std::vector<std::string> &arms);
void heap_costs_command(unsigned cpu);

/// In the nearest slice, or in each. Slices are named by rank, from 1.
void slice_access_command(unsigned cpu, size_t bytes, bool each_slice);

} // namespace nearslice
