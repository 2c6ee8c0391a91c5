#include "slice/probe.hh"

#include "base/error.hh"
#include "base/text.hh"
#include "slice/counted_functions.hh"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>

namespace nearslice {

namespace {

constexpr int thorough_rounds = 12;
constexpr double min_gain_percent = 2;

/// A function must explain this much of the differences in latency between lines.
constexpr double min_share = 0.8;

/// Runs `measure` once on each core, and gives its row to all of that core's CPUs.
SliceMap::Latencies on_each_core(Machine &machine, const Cpus &cpus,
                                 const std::function<std::vector<double>(unsigned cpu)> &measure) {
    std::map<unsigned, std::vector<double>> by_core;
    SliceMap::Latencies rows;
    for (const unsigned cpu : cpus) {
        const auto [core, is_new] = by_core.try_emplace(machine.core_of(cpu));
        if (is_new)
            machine.run_on(cpu, [&, &row = core->second] { row = measure(cpu); });
        rows[cpu] = core->second;
    }
    return rows;
}

size_t sample_bytes() {
    return round_up(l2_bytes(), page_bytes);
}

/// Returns the slice of each line, or none if the function does not cover every page.
std::vector<uint8_t> slices_of(const SliceFunction &function, const std::vector<uint64_t> &frames) {
    std::vector<uint8_t> slices;
    for (const uint64_t frame : frames) {
        if (!function.covers(frame))
            return {};
        for (size_t offset = 0; offset < page_bytes; offset += line_bytes)
            slices.push_back(function.slice_of(frame + offset));
    }
    return slices;
}

void require_bare_metal(const Machine &machine) {
    if (machine.is_guest())
        throw Error(
            "this is a guest, whose physical addresses are not those that the cache hashes");
}

/// A lesser function also predicts something of a greater one's cache, so the best must predict
/// nearly all. Of equally good ones, it is the earliest.
const SliceFunction &best_builtin(Machine &machine) {
    constexpr double clearly_better = 0.02;
    const Pages sample(sample_bytes());
    const std::vector<uint64_t> frames = machine.frames(sample.region());
    const LineLatencies latencies = time_lines(machine, sample.region());
    const SliceFunction *best = nullptr;
    double best_share = min_share - clearly_better;
    bool covered = false;
    for (const SliceFunction &candidate : builtin_functions()) {
        const std::vector<uint8_t> slices = slices_of(candidate, frames);
        covered |= !slices.empty();
        const double share =
            slices.empty() ? 0 : explained_share(slices, candidate.slices, latencies);
        if (share > best_share + clearly_better) {
            best = &candidate;
            best_share = share;
        }
    }
    if (!best)
        throw Error(covered ? "timing does not bear it out"
                            : "this machine's memory is out of its address range");
    return *best;
}

/// Finds a map by timing, or nothing if the slices do not repeat within a page.
std::optional<SliceMap> map_by_period(Machine &machine, const Cpus &cpus, int rounds) {
    SliceMap::Latencies rows =
        on_each_core(machine, cpus, [&](unsigned) { return machine.time_offsets(rounds); });
    std::vector<OffsetProfile> profiles;
    for (const auto &row : rows)
        profiles.push_back(row.second);
    const unsigned period = find_period(profiles);
    if (!period)
        return std::nullopt;
    for (auto &row : rows)
        row.second = fold_profile(row.second, period);
    return SliceMap(Method::period, rows);
}

SliceMap map_by_lines(Machine &machine, const Cpus &cpus) {
    SliceMap::Latencies rows = on_each_core(machine, cpus, [&](unsigned) {
        const Pages sample(sample_bytes());
        const std::vector<uint8_t> bands = band_lines(time_lines(machine, sample.region()));
        return slice_latencies(bands, band_count, time_lines(machine, sample.region()));
    });
    if (std::none_of(rows.begin(), rows.end(),
                     [](const auto &row) { return bands_differ(row.second); })) {
        for (auto &row : rows)
            row.second.clear();
        return {Method::none, rows};
    }
    return map_as_found(machine, Method::lines, rows, std::nullopt);
}

SliceMap map_by_timing(Machine &machine, const Cpus &cpus, bool per_line) {
    // Two cores are enough to tell that there is no period.
    const Cpus scouts = {cpus.front(), cpus.back()};
    // A neighbour's burst of work can hide the period or double it, so look until one shows twice,
    // and otherwise take the shortest. Only a machine that has shown one gets more attempts.
    std::map<unsigned, SliceMap> seen; // by period
    for (int attempt = 0; !per_line && attempt < (seen.empty() ? 5 : 8); ++attempt) {
        if (seen.empty() && cpus.size() > scouts.size() &&
            !map_by_period(machine, scouts, thorough_rounds))
            continue;
        if (const std::optional<SliceMap> map = map_by_period(machine, cpus, thorough_rounds))
            if (!seen.emplace(map->slices(), *map).second)
                return *map;
    }
    if (!seen.empty())
        return seen.begin()->second;
    return map_by_lines(machine, cpus);
}

/// Gives the function for some of a CPU's memory, when called on that CPU. It may throw Error.
using FunctionSource = std::function<const SliceFunction &(unsigned cpu, Region region)>;

FunctionSource always(SliceFunction function) {
    return [function = std::move(function)](unsigned, Region) -> const SliceFunction & {
        return function;
    };
}

/// `known`, if there is one, was solved on the node of `known_cpu`.
FunctionSource from_counters(Machine &machine, const std::optional<SliceFunction> &known = {},
                             unsigned known_cpu = 0) {
    const auto functions = std::make_shared<CountedFunctions>(machine);
    if (known)
        functions->adopt(known_cpu, *known);
    return [functions](unsigned cpu, Region region) -> const SliceFunction & {
        return functions->covering(cpu, region);
    };
}

SliceMap::LineClassifier classifier_of(Machine &machine, FunctionSource source) {
    return [&machine, source = std::move(source)](unsigned cpu, Region region) {
        std::vector<uint8_t> slices;
        try {
            machine.run_on(
                cpu, [&] { slices = slices_of(source(cpu, region), machine.frames(region)); });
        } catch (const Error &) {
            // The map falls back, or leaves the region unknown.
        }
        return slices;
    };
}

/// Measures each core's order of the slices that `source` gives. Unless the function is assumed,
/// timing must confirm it on every node. Throws Error with the reason if there is no map.
SliceMap map_by_function(Machine &machine, const Cpus &cpus, const FunctionSource &source,
                         Method method) {
    std::map<unsigned, SliceFunction> by_cpu;
    std::set<int> confirmed_nodes;
    const SliceMap::Latencies rows = on_each_core(machine, cpus, [&](unsigned cpu) {
        const Pages sample(sample_bytes());
        const SliceFunction &function = by_cpu[cpu] = source(cpu, sample.region());
        const std::vector<uint8_t> slices = slices_of(function, machine.frames(sample.region()));
        if (slices.empty())
            throw Error("a core's own memory is out of its address range");
        if (function.slices != by_cpu.at(cpus.front()).slices)
            throw Error("the NUMA nodes have different numbers of slices");
        const LineLatencies latencies = time_lines(machine, sample.region());
        if (method != Method::assumed && confirmed_nodes.insert(machine.node_of(cpu)).second &&
            explained_share(slices, function.slices, latencies) < min_share)
            throw Error("timing does not bear it out");
        return slice_latencies(slices, function.slices, latencies);
    });

    SliceMap map(method, rows, classifier_of(machine, source));
    map.origin().function = by_cpu.begin()->second;
    if (method != Method::assumed)
        map.set_fallback([&machine, cpus, method, name = by_cpu.begin()->second.name] {
            SliceMap next = probe_slices(
                machine, cpus, method == Method::function ? Source::counters : Source::timing);
            if (!next.origin().function)
                next.origin().fallback =
                    "the pools lie outside the address range of function " + name;
            return next;
        });
    return map;
}

/// Tries the built-in functions and the counters, or just `source`, and notes why each failed.
std::optional<SliceMap> map_by_address(Machine &machine, const Cpus &cpus, Source source,
                                       std::vector<std::string> &notes) {
    for (const Source tried : {Source::function, Source::counters}) {
        if (source != tried && source != Source::automatic)
            continue;
        try {
            require_bare_metal(machine);
            if (tried == Source::counters)
                return map_by_function(machine, cpus, from_counters(machine), Method::counters);
            SliceFunction best;
            machine.run_on(cpus.front(), [&] { best = best_builtin(machine); });
            return map_by_function(machine, cpus, always(best), Method::function);
        } catch (const Error &error) {
            notes.push_back(concat(
                tried == Source::counters ? "no counters: " : "no known function: ", error.what()));
        }
    }
    return std::nullopt;
}

/// A map's function is that of its lowest CPU.
FunctionSource source_of(Machine &machine, Method method, const SliceFunction &function,
                         const SliceMap::Latencies &latencies) {
    if (method != Method::counters || latencies.empty())
        return always(function);
    return from_counters(machine, function, latencies.begin()->first);
}

/// A virtual CPU may move between measuring its order and verifying it, so it gets several tries.
Verification verify_on(Machine &machine, SliceMap &map, unsigned cpu) {
    constexpr int tries = 3;
    Verification found;
    for (int tried = 0; tried < tries && found.gain_percent < min_gain_percent; ++tried)
        machine.run_on(cpu, [&] {
            refresh_order(machine, map, cpu);
            found = machine.verify(map, cpu);
        });
    return found;
}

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
        require_bare_metal(machine);
        map = map_by_function(
            machine, cpus,
            source_of(machine, profile.method, *profile.function, profile.read_cycles),
            profile.method);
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
    if (choice.insist && !profile.function)
        throw InputError("profile ", choice.profile,
                         " has no function to insist on: name one "
                         "that has, such as intel-8-xeon");
    if (choice.insist)
        return map_by_function(machine, cpus, always(*profile.function), Method::assumed);
    try {
        return recheck(machine, cpus, profile);
    } catch (const Error &error) {
        SliceMap map = probe_slices(machine, cpus, choice.source);
        map.origin().fallback = concat("profile ", choice.profile, " was not used: ", error.what());
        return map;
    }
}

/// Bands only estimate the slices. They may be from before the user could read the counters.
bool can_do_better(Machine &machine, const Cpus &cpus, const Profile &profile) {
    std::vector<std::string> notes;
    return (profile.method == Method::lines || profile.method == Method::none) &&
           map_by_address(machine, {cpus.front()}, Source::automatic, notes);
}

SliceMap from_cache(Machine &machine, const Cpus &cpus) {
    std::string note;
    bool refused = false;
    bool had_slices = false;
    std::error_code unreadable;
    if (const std::filesystem::path path = cache_path(machine); exists(path, unreadable))
        try {
            const Profile profile = load_profile_for(machine, path);
            had_slices = profile.method != Method::none;
            if (!can_do_better(machine, cpus, profile))
                return recheck(machine, cpus, profile);
        } catch (const Error &error) {
            note = concat("the cached profile was replaced: ", error.what());
            refused = dynamic_cast<const InputError *>(&error);
        }
    auto [map, by_cpu, refuted] = probe_and_verify(machine, cpus);
    if (refuted || (had_slices && !map.slices())) // a busy neighbour hides them only for a while
        return map;
    if (refused)
        map.origin().fallback = note;
    if (!note.empty())
        map.origin().notes.push_back(note);
    cache_profile(machine, Profile::of(map, machine.identity()));
    return map;
}

} // namespace

Source parse_source(std::string_view name) {
    if (const auto index = find_name(name, {"auto", "function", "counters", "timing", "per-line"}))
        return static_cast<Source>(*index);
    throw InputError("unknown method ", quote(name),
                     ": use auto, function, counters, timing or per-line");
}

SliceMap probe_slices(Machine &machine, const Cpus &cpus, Source source) {
    std::vector<std::string> notes;
    std::optional<SliceMap> map = map_by_address(machine, cpus, source, notes);
    if (!map) {
        map = map_by_timing(machine, cpus, source == Source::per_line);
        if (source != Source::automatic && !notes.empty())
            map->origin().fallback = notes.front();
    }
    map->origin().notes = notes;
    return *map;
}

VerifiedMap probe_and_verify(Machine &machine, const Cpus &cpus, Source source) {
    constexpr size_t attempts = 3;
    std::vector<std::string> refutations;
    for (size_t attempt = 1; attempt <= attempts; ++attempt) {
        // The last attempt assumes the least.
        SliceMap map = probe_slices(machine, cpus, attempt < attempts ? source : Source::per_line);
        std::map<unsigned, Verification> by_cpu;
        for (const unsigned cpu : cpus) {
            by_cpu[cpu] = map.slices() ? verify_on(machine, map, cpu) : Verification();
            const double gain = by_cpu[cpu].gain_percent;
            if (map.slices() && gain < min_gain_percent && refutations.size() < attempt)
                refutations.push_back(concat("a map by ", method_name(map.method()),
                                             " was refuted by a gain of ", std::lround(gain),
                                             "% on CPU ", cpu));
        }
        if (refutations.size() < attempt) {
            std::vector<std::string> &notes = map.origin().notes;
            notes.insert(notes.end(), refutations.begin(), refutations.end());
            return {map, by_cpu};
        }
    }
    VerifiedMap none{{Method::none, {}}, {}, true};
    for (const unsigned cpu : cpus) {
        none.map.set_latencies(cpu, {});
        none.by_cpu[cpu] = {};
    }
    none.map.origin().notes = refutations;
    none.map.origin().fallback = refutations.back();
    return none;
}

SliceMap map_as_found(Machine &machine, Method method, const SliceMap::Latencies &latencies,
                      const std::optional<SliceFunction> &function) {
    SliceMap::LineClassifier classifier;
    if (function)
        classifier = classifier_of(machine, source_of(machine, method, *function, latencies));
    else if (method == Method::lines)
        classifier = [&machine](unsigned cpu, Region region) {
            std::vector<uint8_t> bands;
            machine.run_on(cpu, [&] { bands = band_lines(time_lines(machine, region)); });
            return bands;
        };
    SliceMap map(method, latencies, classifier);
    map.origin().function = function;
    return map;
}

void refresh_order(Machine &machine, SliceMap &map, unsigned cpu) {
    if (map.method() == Method::period)
        machine.run_on(cpu, [&] {
            map.set_latencies(
                cpu, fold_profile(machine.time_offsets(thorough_rounds / 2), map.slices()));
        });
}

std::optional<SliceMap> remeasure(Machine &machine, const SliceMap &map) {
    if (map.method() != Method::period)
        return std::nullopt;
    SliceMap fresh = map;
    for (const auto &row : map.latencies())
        refresh_order(machine, fresh, row.first);
    return fresh;
}

Profile load_profile_for(const Machine &machine, const std::string &name) {
    Profile profile = load_profile(name);
    if (!profile.machine.empty() && profile.machine != machine.identity())
        throw InputError("profile ", name, " is of another machine (", profile.machine,
                         "): make one here with `nearslice probe --out`, or leave it out");
    return profile;
}

SliceMap select_map(Machine &machine, const Cpus &cpus, const MapChoice &choice) {
    if (choice.insist && choice.profile.empty())
        throw InputError("there is no function to insist on: name a PROFILE");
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
