// The slice map for a process that places memory: from a profile if one holds, else by probing.
#pragma once

#include "slice/probe.hh"
#include "slice/profile.hh"

namespace nearslice {

struct MapChoice {
    Source source = Source::automatic;
    std::string profile; ///< empty: with the automatic source, the cached one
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
