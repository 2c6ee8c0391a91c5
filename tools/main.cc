// The native half of the nearslice command.
#include "base/error.hh"
#include "commands.hh"

#include <CLI/CLI.hpp>
#include <iostream>

using namespace nearslice;

namespace {

constexpr int exit_failed = 1;
constexpr int exit_bad_input = 2;

struct Options {
    ProbeOptions probe;
    SynthConfig synth;
    ReplayOptions replay;
    std::vector<unsigned> sizes;
    std::vector<std::string> placements;
    std::string path;
    std::string sequence;
    bool json = false;
};

void add_probe(CLI::App &app, Options &options) {
    CLI::App *probe = app.add_subcommand("probe", "Find the cache slices, and each core's order");
    probe->add_option("--cpus", options.probe.cpus, "Measure from these CPUs (default: all)")
        ->delimiter(',');
    probe->add_option("--method", options.probe.method,
                      "auto, function, counters, timing or per-line");
    probe->add_option("--out", options.probe.out, "Save the profile here too");
    probe->add_flag("--json", options.probe.json, "Print JSON");
    probe->footer(
        "--plot FILE also draws heat maps of read and write latency, as PNG, PDF or SVG.");
    probe->callback([&, probe] {
        if (probe->get_subcommands().empty())
            probe_command(options.probe);
    });

    CLI::App *import = probe->add_subcommand("import", "Make a profile of a published function");
    import->footer("");
    import->add_option("FILE", options.path, "The function, or its masks")->required();
    import->add_option("SEQUENCE", options.sequence,
                       "The base sequence, if it is a file of its own");
    import->add_option("--out", options.probe.out, "The profile to write")->required();
    import->callback([&] { probe_import_command(options.path, options.sequence, options.probe.out);
});

CLI::App *slice_of = probe->add_subcommand(
    "slice-of", "Give the slice of each hexadecimal physical address on standard input");
slice_of->footer("");
slice_of->add_option("--profile", options.path, "A file, or a built-in function")->required();
slice_of->callback([&] { slice_of_command(options.path); });
} // namespace

void add_trace(CLI::App &app, Options &options) {
    CLI::App *trace = app.add_subcommand("trace", "Summarise or make a capture");
    trace->require_subcommand(1);

    CLI::App *info = trace->add_subcommand("info", "Summarise a capture");
    info->add_option("FILE", options.path, "pcap or pcapng, plain or gzipped")->required();
    info->add_flag("--json", options.json, "Print JSON");
    info->callback([&] { trace_info_command(options.path, options.json); });

    CLI::App *synth = trace->add_subcommand("synth", "Make a synthetic campus-like trace");
    synth->option_defaults()->always_capture_default();
    synth->add_option("FILE,-o,--out", options.path, "The pcap file to write")->required();
    synth->add_option("--packets", options.synth.packets, "How many packets");
    synth->add_option("--flows", options.synth.flows, "How many flows");
    synth->add_option("--seed", options.synth.seed, "The same seed gives the same file");
    synth->add_option("--size", options.synth.frame_bytes,
                      "UDP frames of this many bytes in equal flows; 0 for the campus mix");
    for (const char *name : {"--packets", "--flows", "--seed", "--size"})
        synth->get_option(name)->check([](const std::string &text) {
            return text.find('-') == 0 ? text + " is negative" : "";
        });
    synth->callback([&] { trace_synth_command(options.synth, options.path); });
}

void add_routes(CLI::App &app, std::string &path) {
    CLI::App *routes = app.add_subcommand("routes", "Check a routes file and print its routes");
    routes->add_option("FILE", path, "Without it, the generated routes");
    routes->callback([&] { routes_command(path); });
}

void add_internal(CLI::App &app, Options &options) {
    ReplayOptions &replay = options.replay;
    CLI::App *plan = app.add_subcommand("plan");
    CLI::App *embedded = app.add_subcommand("embedded");
    for (CLI::App *command : {plan, embedded}) {
        command->add_option("--trace", replay.trace)->required();
        command->add_option("--rate", replay.rate);
        command->add_option("--routes", replay.routes);
        command->add_option("--profile", replay.profile);
    }
    embedded->add_option("--loops", replay.loops);
    embedded->add_option("--duration", replay.duration_seconds);
    embedded->add_option("--chain", replay.chain);
    embedded->add_option("--placement", replay.placement);
    embedded->add_option("--drift", replay.drift);
    embedded->add_option("--capture", replay.capture);
    embedded->add_option("--mebibytes", replay.mebibytes);
    plan->add_option("--placement", options.placements);
    plan->callback([&] { plan_command(replay, options.placements); });
    app.add_subcommand("sources")->callback(sources_command);
    embedded->callback([&] { embedded_command(replay); });

    CLI::App *round = app.add_subcommand("placement-round");
    CLI::App *start_up = app.add_subcommand("start-up");
    CLI::App *drift = app.add_subcommand("drift");
    for (CLI::App *command : {round, start_up, drift})
        command->add_option("--sizes", options.sizes)->delimiter(',')->required();
    drift->add_option("--duration", replay.duration_seconds)->required();
    round->callback([&] { placement_round_command(replay.cpus, options.sizes); });
    start_up->callback([&] { start_up_command(replay.cpus[1], options.sizes[0]); });
    drift->callback(
        [&] { drift_command(replay.cpus[1], options.sizes[0], replay.duration_seconds); });

    for (CLI::App *command : {embedded, round, start_up, drift})
        command->add_option("--cpus", replay.cpus)->delimiter(',')->expected(2)->required();
}

int fail(int status, const std::string &message) {
    std::cerr << "nearslice: " << message << '\n';
    return status;
}

int run(int argc, char **argv) {
    Options options;
    CLI::App app("", "nearslice");
    app.require_subcommand(1);
    add_probe(app, options);
    add_trace(app, options);
    add_routes(app, options.path);
    add_internal(app, options);
    try {
        app.parse(argc, argv);
    } catch (const CLI::Success &help) {
        return app.exit(help);
    } catch (const CLI::ParseError &error) {
        return fail(exit_bad_input, concat(error.what(), "; add --help to see the usage"));
    }
    return std::cout.flush() ? 0 : fail(exit_failed, "cannot write the output: make room for it");
}

} // namespace

int main(int argc, char **argv) {
    try {
        return run(argc, argv);
    } catch (const InputError &error) {
        return fail(exit_bad_input, error.what());
    } catch (const std::bad_alloc &) {
        return fail(exit_failed, "out of memory: use a shorter trace");
    } catch (const std::exception &error) {
        return fail(exit_failed, error.what());
    }
}
