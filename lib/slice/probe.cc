#include "slice/probe.hh"

#include "base/error.hh"
#include "base/text.hh"
#include "slice/solver.hh"

#include <algorithm>
#include <cmath>
#include <filesystem>

namespace nearslice {

namespace {

constexpr int thorough_rounds = 12;
constexpr double min_gain_percent = 2;

/// Runs `measure` once on each core, and gives its row to all of that core's CPUs.
SliceMap::Latencies on_each_core(Machine &machine, const Cpus &cpus,
                                 const std::function<std::vector<double>()> &measure) {
    std::map<unsigned, std::vector<double>> by_core;
    SliceMap::Latencies rows;
    for (const unsigned cpu : cpus) {
        const auto [core, is_new] = by_core.try_emplace(machine.core_of(cpu));
        if (is_new)
            machine.run_on(cpu, [&, &row = core->second] { row = measure(); });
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
/// nearly all.
const SliceFunction &best_function(Machine &machine, const std::vector<SliceFunction> &candidates) {
    constexpr double min_share = 0.8;
    constexpr double clearly_better = 0.02;
    const Pages sample(sample_bytes());
    const std::vector<uint64_t> frames = machine.frames(sample.region());
    const LineLatencies latencies = time_lines(machine, sample.region());
    const SliceFunction *best = nullptr;
    double best_share = min_share - clearly_better;
    bool covered = false;
    for (const SliceFunction &candidate : candidates) {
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

SliceFunction solve_from_counters(Machine &machine) {
    constexpr size_t pages_per_extent = huge_page_bytes / page_bytes;
    constexpr size_t memory_bytes = size_t{256} << 20;
    const std::unique_ptr<LookupCounters> counters = machine.open_counters();
    const Pages memory(memory_bytes);
    const std::vector<uint64_t> frames = machine.frames(memory.region());

    std::map<uint64_t, const char *> mapped; // whole huge pages, by physical address
    std::vector<uint64_t> extents;
    for (size_t first = 0; first < frames.size(); first += pages_per_extent) {
        bool whole = frames[first] % huge_page_bytes == 0;
        for (size_t page = 1; page < pages_per_extent; ++page)
            whole &= frames[first + page] == frames[first] + page * page_bytes;
        if (whole && mapped.emplace(frames[first], memory.as<char>() + first * page_bytes).second)
            extents.push_back(frames[first]);
    }
    if (extents.empty())
        throw Error("solving needs contiguous memory: turn transparent huge pages on");

    const SliceOracle oracle = [&](uint64_t physical) {
        const uint64_t offset = physical % huge_page_bytes;
        return counters->poll(mapped.at(physical - offset) + offset);
    };
    const std::optional<SliceFunction> function =
        solve_function(oracle, counters->slices(), extents);
    if (!function)
        throw Error("no linear or table function fits the counts");
    function->validate();
    return *function;
}

/// Finds a map by timing, or nothing if the slices do not repeat within a page.
std::optional<SliceMap> map_by_period(Machine &machine, const Cpus &cpus, int rounds) {
    SliceMap::Latencies rows =
        on_each_core(machine, cpus, [&] { return machine.time_offsets(rounds); });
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
    SliceMap::Latencies rows = on_each_core(machine, cpus, [&] {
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
    // A neighbour's burst of work can hide the period or double it, so look until one shows twice,
    // and otherwise take the shortest. Only a machine that has shown one gets more attempts.
    std::map<unsigned, SliceMap> seen; // by period
    for (int attempt = 0; !per_line && attempt < (seen.empty() ? 5 : 8); ++attempt)
        if (const std::optional<SliceMap> map = map_by_period(machine, cpus, thorough_rounds))
            if (!seen.emplace(map->slices(), *map).second)
                return *map;
    if (!seen.empty())
        return seen.begin()->second;
    return map_by_lines(machine, cpus);
}

/// Returns the one of `candidates` that timing confirms; of equally good ones, the earliest. Throws
/// Error with the reason if there is none.
SliceMap map_by_function(Machine &machine, const Cpus &cpus,
                         const std::vector<SliceFunction> &candidates, Method method) {
    require_bare_metal(machine);
    SliceFunction function;
    machine.run_on(cpus.front(), [&] { function = best_function(machine, candidates); });
    const SliceMap::Latencies latencies = on_each_core(machine, cpus, [&] {
        const Pages sample(sample_bytes());
        const std::vector<uint8_t> slices = slices_of(function, machine.frames(sample.region()));
        if (slices.empty())
            throw Error("a core's own memory is out of its address range");
        return slice_latencies(slices, function.slices, time_lines(machine, sample.region()));
    });

    SliceMap map = map_as_found(machine, method, latencies, function);
    map.set_fallback([&machine, cpus, name = function.name] {
        SliceMap timed = map_by_timing(machine, cpus, false);
        timed.origin().fallback = "the pools lie outside the address range of function " + name;
        return timed;
    });
    return map;
}

SliceMap map_by_counters(Machine &machine, const Cpus &cpus) {
    require_bare_metal(machine);
    SliceFunction function;
    machine.run_on(cpus.front(), [&] { function = solve_from_counters(machine); });
    return map_by_function(machine, cpus, {function}, Method::counters);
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

Source parse_source(std::string_view name) {
    if (const auto index = find_name(name, {"auto", "function", "counters", "timing", "per-line"}))
        return static_cast<Source>(*index);
    throw InputError("unknown method ", quote(name),
                     ": use auto, function, counters, timing or per-line");
}

SliceMap probe_slices(Machine &machine, const Cpus &cpus, Source source) {
    std::vector<std::string> notes;
    std::optional<SliceMap> map;
    for (const Source better : {Source::function, Source::counters})
        if (!map && (source == better || source == Source::automatic))
            try {
                map = better == Source::counters
                          ? map_by_counters(machine, cpus)
                          : map_by_function(machine, cpus, builtin_functions(), Method::function);
            } catch (const Error &error) {
                notes.push_back(
                    concat(better == Source::counters ? "no counters: " : "no known function: ",
                           error.what()));
            }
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
        classifier = [&machine, known = *function](unsigned, Region region) {
            return slices_of(known, machine.frames(region));
        };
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
