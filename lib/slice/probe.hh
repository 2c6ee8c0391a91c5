// Finds a machine's slice map, from a published function, from uncore counters, or from timing
// alone. Whatever the source, timing must confirm the map, and measures each CPU's order.
#pragma once

#include "slice/machine.hh"
#include "slice/profile.hh"
#include "slice/slice_map.hh"

#include <string_view>

namespace nearslice {

using Cpus = std::vector<unsigned>;

enum class Source { automatic, function, counters, timing, per_line };

/// Reads auto, function, counters, timing or per-line.
Source parse_source(std::string_view name);

/// Tries the built-in functions, then the counters, then timing; or just `source`, with timing as
/// the fallback. The map's origin says why each was passed over. `machine` must outlive the map.
SliceMap probe_slices(Machine &machine, const Cpus &cpus, Source source = Source::automatic);

/// Rebuilds, without checking it, a map that another process has just measured.
SliceMap map_as_found(Machine &machine, Method method, const SliceMap::Latencies &latencies,
                      const std::optional<SliceFunction> &function);

/// Measures one CPU's order again, if the map has a period. A virtual CPU that has slept often
/// wakes on another core.
void refresh_order(Machine &machine, SliceMap &map, unsigned cpu);

/// Returns a copy of the map with every order refreshed, if it has a period.
std::optional<SliceMap> remeasure(Machine &machine, const SliceMap &map);

struct VerifiedMap {
    SliceMap map;
    std::map<unsigned, Verification> by_cpu;

    /// Whether every map that was found failed. `map` then has no slices, and says why.
    bool refuted = false;
};

/// Probes, and keeps a map only if its nearest slice then reads faster on every CPU.
VerifiedMap probe_and_verify(Machine &machine, const Cpus &cpus, Source source = Source::automatic);

struct MapChoice {
    Source source = Source::automatic;
    std::string profile; ///< empty: with the automatic source, the cached one
    bool insist = false; ///< whether to take the profile's function, whatever timing says of it
};

/// Calls load_profile(), and refuses the profile of another machine.
Profile load_profile_for(const Machine &machine, const std::string &name);

/// Rechecks the profile by timing, which also measures each CPU's order. If it does not hold, the
/// machine is probed and the map's origin says why. Throws InputError for a named profile that is
/// damaged, newer or another machine's.
SliceMap select_map(Machine &machine, const Cpus &cpus, const MapChoice &choice = {});

/// Returns whether the cached profile says that there are no slices. It takes no measurement.
bool known_to_lack_slices(const Machine &machine);

/// Keeps a profile in the user's cache folder, if that can be written.
void cache_profile(const Machine &machine, const Profile &profile);

} // namespace nearslice
