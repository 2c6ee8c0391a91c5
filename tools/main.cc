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
    std::string path;
    bool json = false;
};

void add_probe(CLI::App &app, ProbeOptions &options) {
    CLI::App *probe = app.add_subcommand("probe", "Find the cache slices, and each core's order");
    probe->add_option("--cpus", options.cpus, "Measure from these CPUs (default: all)")
        ->delimiter(',');
    probe->add_flag("--per-line", options.per_line, "Time each line, even if slices have a period");
    probe->add_flag("--json", options.json, "Print JSON");
    probe->callback([&] { probe_command(options); });
}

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
    }
    embedded->add_option("--loops", replay.loops);
    embedded->add_option("--duration", replay.duration_seconds);
    embedded->add_option("--chain", replay.chain);
    embedded->add_option("--placement", replay.placement);
    embedded->add_option("--capture", replay.capture);
    embedded->add_option("--mebibytes", replay.mebibytes);
    plan->callback([&] { plan_command(replay); });
    embedded->callback([&] { embedded_command(replay); });

    CLI::App *round = app.add_subcommand("placement-round");
    round->add_option("--sizes", options.sizes)->delimiter(',')->required();
    round->callback([&] { placement_round_command(replay.cpus, options.sizes); });

    for (CLI::App *command : {embedded, round})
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
    add_probe(app, options.probe);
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
