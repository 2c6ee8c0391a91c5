#include "slice/probe.hh"
#include "commands.hh"
#include "summary/summary.hh"

#include <cmath>
#include <cstdio>
#include <nlohmann/json.hpp>

namespace nearslice {
namespace {

void print_table(const SliceMap &map, const std::map<unsigned, double> &gains) {
    if (!map.slices()) {
        std::puts("No slices show by timing: every placement will use the stock layout.");
        return;
    }
    if (map.needs_survey())
        std::printf("Slices do not repeat within a page. Each CPU sorts lines into %u bands, by "
                    "timing each line.\n",
                    map.slices());
    else
        std::printf("%u slices, found by timing. They repeat every %u cache lines.\n", map.slices(),
                    map.slices());
    std::printf("Load latency in TSC cycles; * marks the nearest.\n\n cpu");
    for (unsigned slice = 0; slice < map.slices(); ++slice)
        std::printf(" %6u ", slice);
    std::printf("  verified gain\n");
    for (const auto &[cpu, latencies] : map.latencies()) {
        std::printf("%4u", cpu);
        for (unsigned slice = 0; slice < map.slices(); ++slice)
            std::printf(" %6.1f%c", latencies[slice], slice == map.nearest(cpu) ? '*' : ' ');
        std::printf("  %12.1f%%\n", gains.at(cpu));
    }
}

} // namespace

void probe_command(const ProbeOptions &options) {
    const std::vector<unsigned> cpus = options.cpus.empty() ? allowed_cpus() : options.cpus;
    SliceMap map = options.per_line ? probe_lines(cpus) : probe_slices(cpus);
    std::map<unsigned, double> gains;
    for (const unsigned cpu : cpus) {
        const ScopedPin stay_awake(cpu); // from measuring the order to verifying it
        refresh_order(map, cpu);
        gains[cpu] = verified_gain_percent(map, cpu);
    }
    if (!options.json)
        return print_table(map, gains);

    Json result = {{"format", 1}};
    result.update(summary(map));
    for (Json &cpu : result["cpus"])
        cpu["verified_gain_percent"] = std::round(gains.at(cpu["cpu"]) * 10) / 10;
    std::puts(result.dump(2).c_str());
}

} // namespace nearslice
