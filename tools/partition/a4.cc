// The A4 loop, with its log and its recordings. docs/formats.md has their format.
#include "a4/platform.hh"
#include "base/clock.hh"
#include "base/cpu.hh"
#include "base/error.hh"
#include "base/json.hh"
#include "base/output_file.hh"
#include "base/pages.hh"
#include "base/statistics.hh"
#include "base/text.hh"
#include "partition/daemon.hh"

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

namespace nearslice {
namespace {

using Counts = A4Sample::Counts;
constexpr std::array<std::pair<const char *, uint64_t Counts::*>, 5> count_fields = {
    {{"mlc_hits", &Counts::mlc_hits},
     {"mlc_misses", &Counts::mlc_misses},
     {"llc_hits", &Counts::llc_hits},
     {"llc_misses", &Counts::llc_misses},
     {"io_bytes", &Counts::io_bytes}}};
constexpr std::array<std::pair<const char *, uint64_t A4Sample::*>, 3> sample_fields = {
    {{"dca_hits", &A4Sample::dca_hits},
     {"dca_misses", &A4Sample::dca_misses},
     {"memory_bytes", &A4Sample::memory_bytes}}};

class Recorder {
public:
    Recorder(const std::string &path, const char *kind, const A4Config &config,
             const CatCapabilities &capabilities)
        : _path(path), _file(path), _config(config), _all(capabilities.all()) {
        Json switchable = Json::object();
        for (const A4Member &one : config.members)
            switchable.set(one.name, one.switchable);
        put({{"format", 1},
             {"kind", kind},
             {"ways", capabilities.ways},
             {"least_ways", capabilities.min_ways},
             {"ddio_ways", capabilities.ddio},
             {"switchable", switchable}});
    }

    /// Records a sample with the allocation that it was taken under.
    void add(const A4Sample &sample, const A4Allocation &allocation, bool settled) {
        Json line = {{"failure", sample.failure}, {"settled", settled}};
        for (const auto &[name, field] : sample_fields)
            line.set(name, sample.*field);
        Json workloads;
        for (size_t i = 0; i < sample.workloads.size(); ++i) {
            const auto [zone, dca] = allocation.workloads[i];
            Json one = {{"present", sample.workloads[i].present},
                        {"ways", format_hex(zone < 0 ? _all : allocation.zones[zone])},
                        {"dca", dca}};
            for (const auto &[name, field] : count_fields)
                one.set(name, sample.workloads[i].*field);
            workloads.set(_config.members[i].name, one);
        }
        line.set("workloads", workloads);
        put(line);
    }

private:
    void put(const Json &line) {
        if (!(_file << line << '\n' << std::flush))
            throw Error("cannot write ", _path, ": give a writable file with room");
    }

    std::string _path;
    std::ofstream _file;
    const A4Config &_config;
    WayMask _all;
};

class Replay : public A4Platform {
public:
    Replay(const std::string &path, A4Config &config) {
        constexpr size_t max_line_bytes = 256 << 10;
        constexpr uint64_t max_bytes = uint64_t{16} << 30;
        if (std::error_code no_size; std::filesystem::is_regular_file(path, no_size) &&
                                     std::filesystem::file_size(path, no_size) > max_bytes)
            throw InputError(path, " is over the limit of ", format_bytes(max_bytes),
                             ": replay its first lines");
        std::ifstream file(path);
        std::vector<char> buffer(max_line_bytes + 1);
        unsigned number = 1;
        try {
            // A last line without its end was torn by a crash, and is left out.
            for (; file.getline(buffer.data(), buffer.size()) && !file.eof(); ++number) {
                const std::string_view text(buffer.data(), file.gcount() - 1);

                if (number == 1)
                    read_heading(parse_json(text, true), config);
                else if (!split(text, " \t\r").empty())
                    read_sample(parse_json(text, true), config);
            }
            if (!file.eof() && file.gcount() == max_line_bytes)
                throw InputError("it is longer than the limit of ", format_bytes(max_line_bytes));
        } catch (const std::exception &error) {
            throw InputError(path, ", line ", number,
                             ": this is no recording of these workloads: ", error.what());
        }
        if (_samples.empty())
            throw InputError(path, " is unreadable or has no samples: make one with --record");
    }

    size_t size() const { return _samples.size(); }
    const CatCapabilities &capabilities() const override { return _capabilities; }
    A4Sample sample() override { return _samples.at(_next++); }
    std::vector<std::string> apply(const A4Allocation &) override { return {}; }

private:
    void read_heading(const nlohmann::json &line, A4Config &config) {
        _capabilities = {line.at("ways"), line.at("least_ways"), false, line.at("ddio_ways")};
        if (line.at("format").get<double>() != 1 || _capabilities.min_ways == 0 ||
            _capabilities.min_ways > _capabilities.ways || _capabilities.ways > 32)
            throw InputError("it is damaged, or of a newer format");
        for (A4Member &one : config.members)
            one.switchable = line.at("switchable").at(one.name);
    }

    void read_sample(const nlohmann::json &line, const A4Config &config) {
        A4Sample &sample = _samples.emplace_back();
        sample.failure = line.at("failure");
        for (const auto &[name, field] : sample_fields)
            sample.*field = line.at(name);
        for (const A4Member &member : config.members) {
            const nlohmann::json &one = line.at("workloads").at(member.name);
            sample.workloads.push_back({one.at("present")});
            for (const auto &[name, field] : count_fields)
                sample.workloads.back().*field = one.at(name);
        }
    }

    CatCapabilities _capabilities;
    std::vector<A4Sample> _samples;
    size_t _next = 0;
};

A4Config read_config(const Arguments &arguments) {
    A4Config config = A4Config::load(arguments.get("config"));
    const auto named = [&](const std::string &name) -> A4Member & {
        for (A4Member &one : config.members)
            if (one.name == name)
                return one;
        throw InputError(config.path, " has no workload ", quote(name), ": give one of its names");
    };
    if (const std::string stage = arguments.text("stage"); !stage.empty())
        config.settings.stage = parse_stage(stage);
    for (const std::string &text : arguments.list("ways"))
        named(text.substr(0, text.rfind('='))).ways = parse_ways(text.substr(text.rfind('=') + 1));
    std::map<unsigned, A4Member> chosen;
    for (const std::string &name : arguments.list("only"))
        chosen[named(name).line] = named(name);
    if (!chosen.empty())
        config.members.clear();
    for (const auto &[line, one] : chosen)
        config.members.push_back(one);
    return config;
}

std::string describe(const A4Allocation &allocation, const A4Config &config) {
    std::string text;
    for (size_t i = 0; i < config.members.size(); ++i)
        if (const auto [zone, dca] = allocation.workloads[i]; zone >= 0)
            text += concat(text.empty() ? "" : ", ", config.members[i].name, ' ',
                           format_hex(allocation.zones[zone]), dca ? "" : " without DCA");
    return text;
}

} // namespace

void a4_workloads_command(const Arguments &arguments) {
    constexpr std::array io_names = {"none", "network", "storage"};
    Json workloads;
    for (const A4Member &one : A4Config::load(arguments.get("config")).members)
        workloads.push_back({{"name", one.name},
                             {"high", one.high},
                             {"io", io_names[static_cast<size_t>(one.io)]},
                             {"cores", format_cpu_list(one.cores)},
                             {"command", one.command}});
    std::cout << Json{{"workloads", workloads}} << '\n';
}

void a4_command(const Arguments &arguments) {
    constexpr uint32_t simulated_steps = 60;
    const StopSignals signals;
    A4Config config = read_config(arguments);
    const std::string record = arguments.text("record");
    const std::string replay = arguments.text("replay");
    const bool simulate = arguments.get<bool>("simulate");
    refuse_to_overwrite(record, {config.path, replay});
    for (const A4Member &one : config.members)
        refuse_to_overwrite(record, {one.pid_file});
    if (!record.empty() && !std::ofstream(record, std::ios::app))
        throw InputError("cannot record to ", record, ": give a writable file");
    std::vector<std::string> warnings;
    std::unique_ptr<A4Platform> platform;
    uint64_t steps =
        arguments.find<uint64_t>("steps").value_or(simulate ? simulated_steps : UINT64_MAX);
    const bool live = !simulate && replay.empty();
    if (simulate) {
        platform = open_simulation(config, arguments.get<uint64_t>("seed"));
        std::cout << "Simulated, on a model of a cache with " << platform->capabilities().ways
                  << " ways\n";
    } else if (live) {
        platform = open_hardware(config, read_partitioner_options(arguments), warnings);
    } else {
        auto recording = std::make_unique<Replay>(replay, config);
        steps = std::min<uint64_t>(steps, recording->size());
        platform = std::move(recording);
    }
    A4Policy policy = config.policy(platform->capabilities());
    std::optional<Recorder> recorder;
    if (!record.empty())
        recorder.emplace(record,
                         live       ? "measured"
                         : simulate ? "simulated"
                                    : "replayed",
                         config, platform->capabilities());

    const uint64_t start_ns = steady_ns();
    uint64_t busy_ns = 0;
    uint64_t step = 0;
    for (std::string shown; step < steps; ++step) {
        for (const std::string &warning : warnings)
            warn(warning);
        const double left_ms =
            1e3 * config.sample_seconds * (step + 1.0) - (steady_ns() - start_ns) / 1e6;
        if (signals.wait(
                live ? static_cast<int>(std::lround(std::max(left_ms, 500 * config.sample_seconds)))
                     : 0) == StopSignals::stop)
            break;

        const uint64_t begun_ns = steady_ns();
        const A4Sample sample = platform->sample();
        if (recorder)
            recorder->add(sample, policy.allocation(), policy.settled());
        for (const std::string &decision : policy.step(sample))
            std::cout << "step " << step + 1 << ": " << decision << '\n';
        warnings = platform->apply(policy.allocation());
        if (const std::string now = describe(policy.allocation(), config);
            std::exchange(shown, now) != now)
            std::cout << "step " << step + 1 << ":   " << now << '\n';
        std::cout << std::flush;
        busy_ns += steady_ns() - begun_ns;
    }
    for (const std::string &warning : warnings)
        warn(warning);
    if (step > 0 && !simulate)
        std::cerr << step << " steps took " << to_tenths(busy_ns / 1e3 / step)
                  << " microseconds each.\n";
}

/// Reads memory until it is stopped, as a workload for A4 to manage.
void a4_load_command(const Arguments &arguments) {
    const uint64_t bytes = arguments.size("size");
    const bool sequential = arguments.get<bool>("sequential");
    if (bytes == 0 || bytes > available_memory())
        throw InputError("that size is not available: give one like 4M");
    const Pages memory(round_up(bytes, page_bytes));
    const size_t lines = memory.region().bytes / line_bytes;
    Random random(1);
    for (size_t turn = 0;; ++turn)
        static_cast<void>(
            memory.as<volatile char>()[(sequential ? turn % lines : random.below(lines)) *
                                       line_bytes]);
}

} // namespace nearslice
