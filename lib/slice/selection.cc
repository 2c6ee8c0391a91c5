#include "slice/selection.hh"

#include "base/error.hh"

#include <filesystem>

namespace nearslice {
namespace {

/// Returns the cached profile's path, which is empty if the user has no cache folder.
std::filesystem::path cache_path(const Machine &machine) {
    const char *cache = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    const std::string folder = cache && *cache ? cache
                               : home && *home ? concat(home, "/.cache")
                                               : "";
    return folder.empty()
               ? ""
               : concat(folder, "/nearslice/", machine.identity(), ".v", Profile::format, ".json");
}

/// Throws Error with the reason if the profile does not hold.
SliceMap recheck(Machine &machine, const Cpus &cpus, const Profile &profile) {
    constexpr int quick_rounds = 6;
    std::optional<SliceMap> map;
    if (profile.function) {
        map = map_by_function(machine, cpus, {*profile.function}, profile.method);
    } else {
        map = map_by_period(machine, cpus, quick_rounds);
        if (!map && profile.method != Method::period)
            map = probe_slices(machine, cpus, Source::per_line);
    }
    if (!map || map->method() != profile.method || map->slices() != profile.slices)
        throw Error("timing does not bear it out");
    map->origin().from_profile = true;
    return *map;
}

SliceMap from_named_profile(Machine &machine, const Cpus &cpus, const MapChoice &choice) {
    const Profile profile = load_profile_for(machine, choice.profile);
    try {
        return recheck(machine, cpus, profile);
    } catch (const Error &error) {
        SliceMap map = probe_slices(machine, cpus, choice.source);
        map.origin().fallback = concat("profile ", choice.profile, " was not used: ", error.what());
        return map;
    }
}

SliceMap from_cache(Machine &machine, const Cpus &cpus) {
    std::string note;
    bool refused = false;
    std::error_code unreadable;
    if (const std::filesystem::path path = cache_path(machine); exists(path, unreadable))
        try {
            return recheck(machine, cpus, load_profile_for(machine, path));
        } catch (const Error &error) {
            note = concat("the cached profile was replaced: ", error.what());
            refused = dynamic_cast<const InputError *>(&error);
        }
    auto [map, by_cpu, refuted] = probe_and_verify(machine, cpus);
    if (refuted)
        return map;
    if (refused)
        map.origin().fallback = note;
    if (!note.empty())
        map.origin().notes.push_back(note);
    cache_profile(machine, Profile::of(map, machine.identity()));
    return map;
}

} // namespace

Profile load_profile_for(const Machine &machine, const std::string &name) {
    Profile profile = load_profile(name);
    if (!profile.machine.empty() && profile.machine != machine.identity())
        throw InputError("profile ", name, " is of another machine (", profile.machine,
                         "): make one here with `nearslice probe --out`, or leave it out");
    return profile;
}

SliceMap select_map(Machine &machine, const Cpus &cpus, const MapChoice &choice) {
    if (!choice.profile.empty())
        return from_named_profile(machine, cpus, choice);
    if (choice.source == Source::automatic)
        return from_cache(machine, cpus);
    return probe_slices(machine, cpus, choice.source);
}

bool known_to_lack_slices(const Machine &machine) {
    try {
        return load_profile_for(machine, cache_path(machine)).method == Method::none;
    } catch (const Error &) {
        return false;
    }
}

void cache_profile(const Machine &machine, const Profile &profile) {
    const std::filesystem::path path = cache_path(machine);
    if (path.empty())
        return;
    std::error_code unwritable;
    create_directories(path.parent_path(), unwritable);
    try {
        save_profile(profile, path);
    } catch (const Error &) {
        // The cache only saves time, so a read-only home is no fault.
    }
}

} // namespace nearslice
