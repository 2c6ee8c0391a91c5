// The native subcommands. main.cc parses their options, so only it compiles the parser.
#pragma once

#include "trace/synth.hh"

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

void trace_info_command(const std::string &path, bool json);
void trace_synth_command(const SynthConfig &config, const std::string &path);

// The rest serve `nearslice run` and `nearslice bench`, and print JSON.

struct ReplayOptions {
    std::string trace;
    std::string rate = "200kpps";
    std::string routes;
    uint64_t loops = 1;
    double duration_seconds = 0;
    std::string chain = "router-napt-lb"; ///< or "forward", or "loopback" for none
    std::string placement = "nearest";
    std::string drift = "auto";
    std::string profile;
    std::string capture;
    std::vector<unsigned> cpus; ///< the generator's, then the chain's
    size_t mebibytes = 256;
};

/// Checks the inputs of a run as either host would read them, and describes the replay.
void plan_command(const ReplayOptions &options, const std::vector<std::string> &placements);

/// Which sources of a slice map this machine offers, for `nearslice doctor`.
void sources_command();

/// One run in the embedded host.
void embedded_command(const ReplayOptions &options);

// Parts of the placement benchmark. `cpus` are the writer's, then the reader's.
void placement_round_command(const std::vector<unsigned> &cpus, const std::vector<unsigned> &sizes);
void start_up_command(unsigned cpu, unsigned mbufs);
void drift_command(unsigned cpu, unsigned mbufs, double seconds);

} // namespace nearslice
