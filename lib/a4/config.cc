#include "a4/config.hh"

#include "base/error.hh"
#include "base/text.hh"
#include "base/text_file.hh"

#include <algorithm>
#include <cmath>
#include <set>
#include <toml++/toml.h>

namespace nearslice {
namespace {

constexpr size_t max_workloads = 256;

std::string text_of(const toml::node &node) {
    if (!node.is_string())
        throw InputError("give text in quotes");
    return node.value_or(std::string());
}

double number_of(const toml::node &node, double min, double max) {
    const double value = node.is_number() ? node.value_or(min - 1) : NAN;
    if (!(value >= min && value <= max))
        throw InputError("give a number from ", min, " to ", max);
    return value;
}

unsigned whole_of(const toml::node &node, unsigned min, unsigned max) {
    if (!node.is_integer())
        throw InputError("give a whole number");
    return static_cast<unsigned>(number_of(node, min, max));
}

size_t choice_of(std::string_view text, const std::vector<std::string> &words) {
    for (size_t i = 0; i < words.size(); ++i)
        if (split(lower_case(text), " \t") == std::vector<std::string_view>{words[i]})
            return i;
    throw InputError(quote(text), " is unknown: use one of ", join(words, ", "));
}

WayMask ways_of(const toml::node &node) {
    const WayMask mask =
        node.is_integer() ? whole_of(node, 0, UINT32_MAX) : parse_ways(text_of(node));
    if (mask == 0)
        throw InputError("give at least one way");
    return mask;
}

uint64_t bytes_of(const toml::node &node) {
    const uint64_t bytes =
        node.is_integer() ? whole_of(node, 0, UINT32_MAX) : parse_bytes(text_of(node));
    if (bytes > uint64_t{1} << 36)
        throw InputError("give at most 64G");
    return bytes;
}

/// Calls `take` with each element of an array, or with a lone value.
template <typename Take>
void for_each_of(const toml::node &node, Take take) {
    if (!node.is_array())
        return take(node);
    for (const toml::node &element : *node.as_array())
        take(element);
}

/// An error whose message already has the file's name and the line.
struct LocatedError : InputError {
    using InputError::InputError;
};

using Node = const toml::node &;
using KeyReaders = std::vector<std::pair<std::string, std::function<void(Node)>>>;

void read_table(const A4Config &config, Node node, const KeyReaders &readers) {
    if (!node.is_table())
        throw InputError("give a table");
    std::vector<std::string> keys;
    for (const auto &[key, reader] : readers)
        keys.push_back(key);
    std::set<std::string> seen;
    for (const auto &entry : *node.as_table())
        config.at_line(entry.first.source().begin.line, [&] {
            const auto &[key, reader] = readers[choice_of(entry.first.str(), keys)];
            if (!seen.insert(key).second)
                throw InputError(key, " is given twice: remove one");
            try {
                reader(entry.second);
            } catch (const LocatedError &) {
                throw;
            } catch (const InputError &error) {
                throw InputError(key, ": ", error.what());
            }
        });
}

void read_settings(A4Config &config, Node table) {
    A4Settings &settings = config.settings;
    double stable = 10;
    double revert = 1;
    const auto percentage = [](double &fraction) {
        return [&fraction](Node node) { fraction = number_of(node, 0, 100) / 100; };
    };
    const auto seconds = [](double &value) {
        return [&value](Node node) { value = number_of(node, 0.001, 86400); };
    };
    config.settings_line = table.source().begin.line;
    read_table(
        config, table,
        {{"stage", [&](Node node) { settings.stage = parse_stage(text_of(node)); }},
         {"hpw_llc_hit_thr", percentage(settings.hit_rate_drop)},
         {"dmalk_dca_ms_thr", percentage(settings.leak_dca_misses)},
         {"dmalk_io_tp_thr", percentage(settings.leak_storage_share)},
         {"dmalk_llc_ms_thr", percentage(settings.leak_llc_misses)},
         {"ant_cache_miss_thr", percentage(settings.antagonist_misses)},
         {"sample_interval", seconds(config.sample_seconds)},
         {"stable_interval", seconds(stable)},
         {"revert_interval", seconds(revert)},
         {"dca_ways",
          [&](Node node) {
              settings.dca_ways = ways_of(node), config.settings_line = node.source().begin.line;
          }},
         {"inclusive_ways", [&](Node node) { settings.inclusive_ways = whole_of(node, 0, 32); }},
         {"simulated_ways", [&](Node node) { config.simulated_ways = whole_of(node, 4, 32); }}});
    settings.stable_samples = std::max(std::lround(stable / config.sample_seconds), 1L);
    settings.revert_samples = std::max(std::lround(revert / config.sample_seconds), 1L);
}

A4Stream read_stream(const A4Config &config, Node table) {
    A4Stream stream;
    read_table(config, table,
               {{"size", [&](Node node) { stream.bytes = bytes_of(node); }},
                {"backlog", [&](Node node) { stream.backlog = bytes_of(node); }},
                {"state", [&](Node node) { stream.state_bytes = bytes_of(node); }},
                {"rate", [&](Node node) { stream.rate = number_of(node, 0.01, 20); }},
                {"touched", [&](Node node) { stream.touched = number_of(node, 0, 100) / 100; }},
                {"order",
                 [&](Node node) {
                     stream.sequential = choice_of(text_of(node), {"random", "sequential"});
                 }},
                {"start", [&](Node node) { stream.first_step = whole_of(node, 0, INT32_MAX); }},
                {"end", [&](Node node) { stream.end_step = whole_of(node, 0, INT32_MAX); }}});
    if (stream.first_step >= stream.end_step)
        throw InputError("give an end after the start");
    if (stream.backlog >= stream.bytes)
        throw InputError("give a size, above any backlog");
    return stream;
}

A4Member read_member(const A4Config &config, Node table) {
    A4Member one;
    one.line = table.source().begin.line;
    bool has_priority = false;
    const auto add_cores = [&](Node node) {
        for (const unsigned cpu :
             parse_cpu_list(node.is_integer() ? concat(node.value_or(int64_t{})) : text_of(node)))
            one.cores.push_back(cpu);
        if (one.cores.size() > max_cpus)
            throw InputError("give each CPU once");
    };
    read_table(
        config, table,
        {{"name", [&](Node node) { one.name = text_of(node); }},
         {"priority",
          [&](Node node) {
              one.high = choice_of(text_of(node), {"low", "high"}), has_priority = true;
          }},
         {"io",
          [&](Node node) {
              one.io =
                  static_cast<IoKind>(choice_of(text_of(node), {"none", "network", "storage"}));
          }},
         {"cores", [&](Node node) { for_each_of(node, add_cores); }},
         {"pids",
          [&](Node node) {
              for_each_of(node, [&](Node pid) { one.pids.push_back(whole_of(pid, 1, INT32_MAX)); });
          }},
         {"pid_file", [&](Node node) { one.pid_file = text_of(node); }},
         {"devices",
          [&](Node node) {
              for_each_of(node, [&](Node device) { one.devices.push_back(text_of(device)); });
          }},
         {"iio_units",
          [&](Node node) {
              for_each_of(node,
                          [&](Node unit) { one.iio_units.push_back(whole_of(unit, 0, 127)); });
          }},
         {"ways", [&](Node node) { one.ways = ways_of(node); }},
         {"command", [&](Node node) { one.command = text_of(node); }},
         {"simulate", [&](Node node) { one.stream = read_stream(config, node); }}});
    config.at_line(one.line, [&] {
        if (one.name.empty() || !has_priority ||
            (one.cores.empty() && one.pids.empty() && one.pid_file.empty()))
            throw InputError("a workload needs a name, a priority, and cores, pids or a pid_file");
        if (one.devices.empty() != (one.io == IoKind::none))
            throw InputError("io and devices go together: give both or neither");
        if (!one.iio_units.empty() && one.iio_units.size() != one.devices.size())
            throw InputError("iio_units and devices differ in length: give a unit for each device");
        if (config.members.size() == max_workloads)
            throw InputError("there are over ", max_workloads, " workloads: merge some");
        const std::set<unsigned> cores(one.cores.begin(), one.cores.end());
        const std::set<unsigned> pids(one.pids.begin(), one.pids.end());
        const auto overlap = [](const auto &listed, const std::set<unsigned> &ours) {
            return std::any_of(listed.begin(), listed.end(),
                               [&](unsigned number) { return ours.count(number); });
        };
        for (const A4Member &other : config.members)
            if (other.name == one.name || overlap(other.cores, cores) || overlap(other.pids, pids))
                throw InputError(
                    "the workload at line ", other.line,
                    " has this name, or one of these cores or pids: give each its own");
    });
    return one;
}

} // namespace

A4Stage parse_stage(std::string_view name) {
    return static_cast<A4Stage>(choice_of(name, {"default", "isolate", "a", "b", "c", "d"}));
}

void A4Config::at_line(unsigned line, const std::function<void()> &check) const {
    try {
        check();
    } catch (const LocatedError &) {
        throw;
    } catch (const InputError &error) {
        throw LocatedError(path, ", line ", line, ": ", error.what());
    }
}

A4Config A4Config::load(const std::string &path) {
    A4Config config;
    config.path = path;
    std::string text;
    constexpr TextKind kind = {"configuration", 256 << 10, 8 << 10};
    for_each_line(path, kind, [&](std::string_view line) { text.append(line) += '\n'; });
    toml::table file;
    try {
        file = toml::parse(text);
    } catch (const toml::parse_error &error) {
        throw InputError(path, ", line ", error.source().begin.line,
                         ": this is not TOML: ", error.description());
    }
    read_table(config, file,
               {{"format",
                 [](Node node) {
                     if (whole_of(node, 1, INT32_MAX) > 1)
                         throw InputError("this nearslice reads format 1: upgrade it");
                 }},
                {"a4", [&](Node node) { read_settings(config, node); }},
                {"workload", [&](Node node) {
                     for_each_of(node, [&](Node one) {
                         config.members.push_back(read_member(config, one));
                     });
                 }}});
    if (config.members.empty())
        throw InputError(path, " has no [[workload]]: add one");
    return config;
}

A4Policy A4Config::policy(const CatCapabilities &capabilities) const {
    for (const A4Member &one : members)
        if (const std::optional<WayMask> ways = one.ways;
            ways && settings.stage == A4Stage::isolate)
            at_line(one.line, [&] { capabilities.check(*ways); });
    at_line(settings_line, [&] { A4Policy(capabilities, settings, {}); });
    return {capabilities, settings, {members.begin(), members.end()}};
}

} // namespace nearslice
