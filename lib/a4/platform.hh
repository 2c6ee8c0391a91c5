// What the A4 loop runs on: the machine, or a model of one.
#pragma once

#include "a4/config.hh"

#include <memory>

namespace nearslice {

struct PartitionerOptions;

class A4Platform {
public:
    virtual ~A4Platform() = default;

    virtual const CatCapabilities &capabilities() const = 0;

    /// Returns the counts since the last sample.
    virtual A4Sample sample() = 0;

    /// Returns warnings.
    virtual std::vector<std::string> apply(const A4Allocation &allocation) = 0;
};

/// Checks `config` against the machine and opens the counters, before it changes anything. It notes
/// in `config` whose DDIO cannot be switched, and in `warnings` why.
std::unique_ptr<A4Platform> open_hardware(A4Config &config, const PartitionerOptions &options,
                                          std::vector<std::string> &warnings);

/// Each sample runs the workloads' streams through a CacheModel for one step.
std::unique_ptr<A4Platform> open_simulation(const A4Config &config, uint64_t seed);

} // namespace nearslice
