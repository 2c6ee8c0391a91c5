// Hardware counters through Linux perf, encoded as sysfs describes each PMU.
#pragma once

#include "base/cpu.hh"
#include "base/descriptor.hh"

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace nearslice {

struct PerfEvent {
    uint32_t type;
    std::array<uint64_t, 3> config; ///< perf's config, config1 and config2
};

class Pmu {
public:
    using Terms = std::vector<std::pair<const char *, uint64_t>>;

    Pmu(const std::string &sysfs, const std::string &name);

    bool exists() const { return attribute("type").has_value(); }
    bool has(const std::string &term) const { return attribute("format/" + term).has_value(); }
    std::optional<std::string> attribute(const std::string &name) const {
        return first_line(_folder + name);
    }

    /// Throws Error if a field is absent or too narrow.
    PerfEvent encode(const Terms &terms) const;

private:
    std::string _folder;
};

/// Up to four events of one PMU, which count together and are read at one stroke.
class PerfGroup {
public:
    using Counts = std::array<uint64_t, 4>;

    /// Counts all that runs on `cpu`. With a `cpu` of -1, it counts `thread` and the threads that
    /// it starts.
    PerfGroup(const std::vector<PerfEvent> &events, int cpu, int thread = -1);

    /// Returns the counts since the last call, scaled up if they had to share the hardware. Throws
    /// Error if they cannot be read, or have not run.
    Counts advance();

private:
    struct Reading {
        uint64_t events;
        uint64_t enabled;
        uint64_t running;
        Counts counts;
    };

    std::vector<Descriptor> _files; ///< the leader first
    Reading _last{};
};

} // namespace nearslice
