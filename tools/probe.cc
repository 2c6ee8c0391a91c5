// `nearslice probe` and its subcommands, and the part of `nearslice doctor` that probes.
#include "slice/probe.hh"
#include "base/cpu.hh"
#include "base/error.hh"
#include "base/json.hh"
#include "base/output_file.hh"
#include "base/text.hh"
#include "base/text_file.hh"
#include "command.hh"
#include "slice/function.hh"
#include "slice/machine.hh"
#include "slice/profile.hh"

#include <cstdio>
#include <iostream>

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
    std::map<unsigned, Json> more;
    for (const auto &[cpu, verification] : verified)
        more[cpu] = {{"write_latency_cycles", to_tenths(verification.write_cycles)},
                     {"verified_gain_percent", to_tenths(verification.gain_percent)}};
    result.update(summary(map, more));
    std::puts(result.dump(2).c_str());
}

/// Returns null if `attempt` works, and otherwise why it does not.
Json failure_of(const std::function<void()> &attempt) {
    try {
        attempt();
        return Json();
    } catch (const Error &error) {
        return error.what();
    }
}

} // namespace

void probe_command(const Arguments &arguments) {
    Machine &machine = Machine::real();
    const Source source = parse_source(arguments.get("method"));
    const Cpus cpus = arguments.find("cpus") ? arguments.list<unsigned>("cpus") : usable_cpus();
    for (const unsigned cpu : cpus)
        const ScopedPin is_usable(cpu);
    const auto [map, verified, refuted] = probe_and_verify(machine, cpus, source);
    Profile profile = Profile::of(map, machine.identity());
    for (const auto &[cpu, verification] : verified)
        profile.write_cycles[cpu] = verification.write_cycles;
    if (source == Source::automatic && !refuted)
        cache_profile(machine, profile);
    if (const std::string out = arguments.text("out"); !out.empty())
        save_profile(profile, out);
    (arguments.get<bool>("json") ? print_json : print_tables)(map, verified);
}

void probe_import_command(const Arguments &arguments) {
    const std::string path = arguments.get("file");
    const std::string sequence = arguments.text("sequence");
    const std::string out = arguments.get("out");
    refuse_to_overwrite(out, {path, sequence});
    const SliceFunction function = import_function(path, sequence);
    save_profile(Profile::of(function), out);
    std::cerr << "Wrote " << out << ": " << function.slices << " slices, for addresses below 2^"
              << function.address_bits << '\n';
}

/// Reads hexadecimal physical addresses from standard input, and prints their slices.
void probe_slice_of_command(const Arguments &arguments) {
    const std::string profile = arguments.get("profile");
    const std::optional<SliceFunction> function = load_profile(profile).address_function();
    if (!function)
        throw InputError(
            "profile ", profile, " holds no function of the address: give one from ",
            "`probe import`, or from a machine whose slices have a period or a function");
    constexpr TextKind addresses = {"list of addresses", 64 << 20, 1 << 20};
    for_each_line("/dev/stdin", addresses, [&](std::string_view line) {
        for (const std::string_view word : split(line.substr(0, line.find('#')), " \t,")) {
            const std::optional<uint64_t> address = parse_hex(word);
            if (!address)
                throw InputError(quote(word), " is not an address: write it like 0x1f40");
            if (!function->covers(*address))
                throw InputError(format_hex(*address), " is out of the range of profile ", profile,
                                 ", which is known ",
                                 function->fixed_masks.empty() ? "" : "for some addresses ",
                                 "below 2^", function->address_bits);
            std::cout << function->slice_of(*address) << '\n';
        }
    });
}

/// Prints which sources of a slice map this machine offers.
void sources_command(const Arguments &) {
    Machine &machine = Machine::real();
    const Pages page(page_bytes);
    std::cout << Json{{"guest", machine.is_guest()},
                      {"pagemap", failure_of([&] { machine.frames(page.region()); })},
                      {"counters", failure_of([&] { machine.open_counters(); })}}
              << '\n';
}

} // namespace nearslice
