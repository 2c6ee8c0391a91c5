#include "base/error.hh"
#include "base/topology.hh"
#include "commands.hh"
#include "slice/selection.hh"
#include "slice/verify.hh"
#include "summary/summary.hh"

#include <cstdio>
#include <nlohmann/json.hpp>

namespace nearslice {
namespace {

using Verifications = std::map<unsigned, Verification>;

void print_source(const SliceMap &map) {
    const SliceMap::Origin &origin = map.origin();
    if (map.method() == Method::none)
        std::puts("No slices show by timing: every placement will use the stock layout.");
    else if (map.method() == Method::lines)
        std::printf("Slices found by timing each line: each CPU sorts lines into %u bands.\n",
                    map.slices());
    else if (map.method() == Method::period)
        std::printf("%u slices, found by timing. They repeat every %u cache lines.\n", map.slices(),
                    map.slices());
    else
        std::printf("%u slices, by a function confirmed by timing: %s.\n", map.slices(),
                    origin.function->name.c_str());
    for (const std::string &note : origin.notes)
        std::printf("  (%s)\n", note.c_str());
}

void print_header(const SliceMap &map, const char *title, const char *last_column) {
    std::printf("\n%s\n cpu llc", title);
    for (unsigned slice = 0; slice < map.slices(); ++slice)
        std::printf(" %6u ", slice);
    std::printf("%s\n", last_column);
}

void print_row(const SliceMap &map, unsigned cpu, const std::vector<double> &cycles) {
    std::printf("%4u %3u", cpu, Topology().llc_of(cpu));
    for (unsigned slice = 0; slice < cycles.size(); ++slice)
        std::printf(" %6.1f%c", cycles[slice], slice == map.order(cpu).front() ? '*' : ' ');
}

void print_tables(const SliceMap &map, const Verifications &verified) {
    print_source(map);
    if (!map.slices())
        return;
    print_header(map, "Read latency by slice, in TSC cycles; * marks the nearest",
                 "  verified gain");
    for (const auto &[cpu, cycles] : map.latencies()) {
        print_row(map, cpu, cycles);
        std::printf("  %12.1f%%\n", verified.at(cpu).gain_percent);
    }
    print_header(map, "Write latency, of an atomic store", "");
    for (const auto &[cpu, verification] : verified) {
        print_row(map, cpu, verification.write_cycles);
        std::puts("");
    }
}

void print_json(const SliceMap &map, const Verifications &verified) {
    Json result = {{"format", 1}, {"l2_bytes", l2_bytes()}, {"llc_bytes", llc_bytes()}};
    result.update(summary(map));
    for (Json &cpu : result["cpus"]) {
        const Verification &verification = verified.at(cpu["cpu"]);
        cpu["write_latency_cycles"] = to_tenths(verification.write_cycles);
        cpu["verified_gain_percent"] = to_tenths(verification.gain_percent);
    }
    std::puts(result.dump(2).c_str());
}

} // namespace

void probe_command(const ProbeOptions &options) {
    Machine &machine = Machine::real();
    const Source source = parse_source(options.method);
    const Cpus cpus = options.cpus.empty() ? allowed_cpus() : options.cpus;
    const Cpus allowed = allowed_cpus();
    for (const unsigned cpu : cpus)
        if (std::find(allowed.begin(), allowed.end(), cpu) == allowed.end())
            throw InputError("CPU ", cpu,
                             " is absent or outside this process's affinity: choose another");
    const auto [map, verified, refuted] = probe_and_verify(machine, cpus, source);
    Profile profile = Profile::of(map, machine.identity());
    for (const auto &[cpu, verification] : verified)
        profile.write_cycles[cpu] = verification.write_cycles;
    if (source == Source::automatic && !refuted)
        cache_profile(machine, profile);
    if (!options.out.empty())
        save_profile(profile, options.out);
    (options.json ? print_json : print_tables)(map, verified);
}

} // namespace nearslice
