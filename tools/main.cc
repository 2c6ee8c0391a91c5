// The native half of the nearslice command.
#include "base/error.hh"
#include "base/text.hh"
#include "commands.hh"
#include "partition/commands.hh"

#include <CLI/CLI.hpp>
#include <iostream>

using namespace nearslice;

namespace {

constexpr int exit_failed = 1;
constexpr int exit_bad_input = 2;
constexpr int exit_interrupted = 130;

struct Options {
    ProbeOptions probe;
    TraceOptions trace;
    KvWorkload workload;
    ExecOptions exec;
    PartitionOptions partition;
    A4Options a4;
    RuleOptions rules;
    ReplayOptions replay;
    std::vector<unsigned> sizes;
    std::vector<std::string> placements;
    std::vector<std::string> settings;
    std::string path;
    std::string sequence;
    double seconds = 0;
    size_t bytes = 0;
    unsigned count = 0;
    bool sequential = false;
    bool each_slice = false;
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

    CLI::App *importer = probe->add_subcommand("import", "Make a profile of a published function");
    importer->footer("");
    importer->add_option("FILE", options.path, "The function, or its masks")->required();
    importer->add_option("SEQUENCE", options.sequence,
                         "The base sequence, if it is a file of its own");
    importer->add_option("--out", options.probe.out, "The profile to write")->required();
    importer->callback(
        [&] { probe_import_command(options.path, options.sequence, options.probe.out); });

    CLI::App *slice_of = probe->add_subcommand(
        "slice-of", "Give the slice of each hexadecimal physical address on standard input");
    slice_of->footer("");
    slice_of->add_option("--profile", options.path, "A file, or a built-in function")->required();
    slice_of->callback([&] { slice_of_command(options.path); });
}

template <typename Take>
CLI::Option *add_text(CLI::App &command, const char *name, const char *type, const char *help,
                      Take take) {
    return command.add_option_function<std::string>(name, take, help)->type_name(type);
}

/// Unlike CLI11's own, it refuses a negative number for an unsigned one.
template <typename Number>
CLI::Option *add_count(CLI::App &command, const char *name, Number &count, const char *help,
                       uint32_t least = 0, uint32_t most = UINT32_MAX) {
    return add_text(command, name, "N", help, [=, &count](const std::string &text) {
        const std::optional<uint32_t> value = parse_unsigned(text, most);
        if (!value || *value < least)
            throw InputError(name, " cannot be ", quote(text), ": give a whole number from ", least,
                             " to ", most);
        count = *value;
    });
}

void add_seconds(CLI::App &command, const char *name, uint64_t &ns, const char *help = "") {
    add_text(command, name, "SECONDS", help,
             [&ns](const std::string &text) { ns = parse_duration_ns(text); });
}

void add_input_limit(CLI::App &command, InputLimits &limits) {
    add_text(command, "--max-decompressed", "SIZE",
             "Like 20G (default: 1 GiB or 500 times the file, whichever is more)",
             [&](const std::string &text) { limits.decompressed_bytes = parse_bytes(text); });
}

void add_normal_form(CLI::App &command, NormalForm &form) {
    command.add_flag("--keep-checksums", form.keep_checksums, "Leave wrong checksums wrong");
    add_text(command, "--oversized", "POLICY",
             "For frames over 2,048 bytes: segment (default), cut or skip",
             [&](const std::string &text) { form.oversized = parse_oversized(text); });
    add_seconds(command, "--max-gap", form.longest_gap_ns, "Shorten longer silences (default: 1)");
    add_input_limit(command, form.limits);
}

void add_replay_plan(CLI::App &command, ReplayPlan &plan) {
    plan.rate = parse_rate("200kpps");
    add_text(command, "--rate", "", "",
             [&](const std::string &text) { plan.rate = parse_rate(text); });
    add_text(command, "--memory", "", "",
             [&](const std::string &text) { plan.memory_bytes = parse_bytes(text); });
    command.add_option("--loops", plan.loops);
    add_seconds(command, "--duration", plan.duration_ns);
    add_seconds(command, "--warm-up", plan.warm_up_ns);
    command.add_flag("--fresh-flows", plan.fresh_flows);
    add_normal_form(command, plan.form);
}

void add_requests(CLI::App &trace, std::string &path, KvWorkload &workload) {
    CLI::App *kvs = trace.add_subcommand("kvs", "Make requests for SliceKVS");
    kvs->add_option("FILE,-o,--out", path, "The pcap file to write; - for standard output")
        ->required();
    add_count(*kvs, "--packets", workload.requests, "How many (default: 100,000)", 1,
              UINT32_MAX - 1);
    add_count(*kvs, "--keys", workload.keys, "How many (default: 65,536)", 1, KvStore::most_items);
    kvs->add_option("--skew", workload.skew, "Zipf exponent; 0 for uniform (default: 0.99)");
    add_count(*kvs, "--gets", workload.get_percent, "Percent (default: 95)", 0, 100);
    add_count(*kvs, "--deletes", workload.delete_percent, "Percent; the rest are SETs", 0, 100);
    add_count(*kvs, "--value-size", workload.value_bytes, "Bytes (default: 64)", 0,
              longest_kv_value);
    add_count(*kvs, "--seed", workload.seed, "It also picks the popular keys (default: 1)");
    kvs->callback([&] { trace_kvs_command(path, workload); });
}

void add_exec(CLI::App &app, ExecOptions &options) {
    CLI::App *exec = app.add_subcommand("exec", "Run a program with its small allocations placed");
    exec->positionals_at_end();
    exec->add_option("PROGRAM", options.program, "With its arguments, after --")->required();
    exec->add_option(
        "--placement", options.placement,
        "auto (default), dynamic, nearest, nearest-K, nearest-half, farthest, slices:A+B or stock");
    exec->add_option("--stats", options.statistics, "Write counts to this JSON file");
    exec->add_option("--profile", options.profile, "A slice profile (default: the cached one)");
    add_text(*exec, "--arena", "SIZE",
             "The memory to classify (default: the last-level cache's size)",
             [&](const std::string &text) { options.arena_bytes = parse_bytes(text); });
    add_count(*exec, "--simulate", options.simulated_slices,
              "Use a made-up map of N slices, for tests");
    exec->callback([&] { exec_command(options); });
}

void add_trace(CLI::App &app, TraceOptions &options, KvWorkload &workload) {
    const char *capture = "pcap or pcapng, plain, gzip, zstd or xz; - for standard input";
    const char *output = "The pcap file to write; - for standard output";
    CLI::App *trace = app.add_subcommand("trace", "Summarise, make or reshape a capture");
    trace->require_subcommand(1);

    CLI::App *info = trace->add_subcommand("info", "Summarise a capture");
    info->add_option("FILE", options.in, capture)->required();
    info->add_flag("--json", options.json, "Print JSON");
    info->add_option("--detail", options.detail)->group("");
    info->footer("--plot FILE also draws its sizes, rate and flows, as PNG, PDF or SVG.");
    info->callback([&] { trace_info_command(options); });

    CLI::App *synth = trace->add_subcommand("synth", "Make a trace, by default like a campus's");
    synth->add_option("FILE,-o,--out", options.out, output)->required();
    add_count(*synth, "--packets", options.packets, "How many (default: 100,000, or as fitted)");
    add_count(*synth, "--flows", options.flows, "How many (default: 5,000, or as fitted)");
    synth->add_option("--seed", options.seed, "The same seed gives the same file (default: 1)")
        ->check(
            [](const std::string &text) { return text.find('-') ? "" : text + " is negative"; });
    CLI::Option *size = add_count(*synth, "--size", options.frame_bytes,
                                  "UDP frames of this many bytes, in equal flows");
    CLI::Option *imix = synth->add_flag("--imix", options.imix, "The same in IMIX sizes");
    synth->add_option("--fit", options.in, "Take sizes, flows and rate from this capture")
        ->excludes(size, imix->excludes(size));
    synth->add_option("--skew", options.skew, "Zipf exponent of the flows' sizes; 0 for equal");
    synth->callback([&] { trace_synth_command(options); });

    CLI::App *convert =
        trace->add_subcommand("convert", "Normalise, truncate or anonymise a capture");
    convert->add_option("FILE", options.in, capture)->required();
    convert->add_option("OUT,-o,--out", options.out, output)->required();
    add_count(*convert, "--packets", options.packets, "Keep only the first N", 1);
    convert->add_flag("--pad", options.pad, "Fill out truncated packets with zeros");
    CLI::Option *anonymise =
        convert->add_flag("--anonymise,--anonymize", options.anonymise,
                          "Map addresses, keeping prefixes, and remove payloads");
    convert->add_option("--key", options.key, "A file of 64 hex digits (default: a random key)")
        ->needs(anonymise);
    add_normal_form(*convert, options.form);
    convert->callback([&, convert] {
        options.has_max_gap = convert->count("--max-gap");
        trace_convert_command(options);
    });

    CLI::App *split = trace->add_subcommand("split", "Divide a capture by flow");
    split->add_option("FILE", options.in, capture)->required();
    split->add_option("DIR,-o,--out", options.out, "The folder for part-0.pcap and the rest")
        ->required();
    add_count(*split, "--parts", options.parts, "How many (default: 2)", 1, 256);
    split->callback([&] { trace_split_command(options); });

    add_requests(*trace, options.out, workload);
    for (CLI::App *command : {synth, convert})
        add_count(*command, "--snaplen", options.snap_bytes, "Keep N bytes of each frame",
                  ethernet_header_bytes);
    for (CLI::App *command : {info, synth, split})
        add_input_limit(*command, options.form.limits);
}

void add_routes(CLI::App &app, std::string &path) {
    CLI::App *routes = app.add_subcommand("routes", "Check a routes file and print its routes");
    routes->add_option("FILE", path, "Without it, the generated routes");
    routes->callback([&] { routes_command(path); });
}

void add_changing(CLI::App &command, PartitionOptions &options) {
    command.add_option("--backend", options.backend, "resctrl (default) or pqos");
    command.add_flag("--dry-run", options.dry_run, "Print the changes, and make none");
}

void add_partition(CLI::App &app, PartitionOptions &options) {
    CLI::App *partition = app.add_subcommand("partition", "Show, set or restore cache partitions");
    add_changing(*partition, options);
    partition->add_flag("--json", options.json, "Print JSON");
    partition->callback([&, partition] {
        if (partition->get_subcommands().empty())
            partition_show_command(options);
    });
    partition->add_subcommand("show", "Draw the ways and classes, which is the default")
        ->fallthrough()
        ->callback([&] { partition_show_command(options); });

    CLI::App *set =
        partition->add_subcommand("set", "Give a class its ways, until this is stopped");
    set->add_option("NAME", options.name, "A new class, or default")->required();
    set->add_option("WAYS", options.ways, "Like 0x0f0, or by cache id like '0=f0;1=f'")->required();
    set->add_option("--code", options.code, "With CDP, the ways for code");
    add_text(*set, "--cpus", "LIST", "Its CPUs, like 2-3,8",
             [&](const std::string &text) { options.cpus = text; });
    set->add_option("--pid", options.processes, "Its processes")->delimiter(',');
    set->add_flag("--keep", options.keep, "End at once, and leave it until `partition restore`");
    set->add_flag("--take", options.take, "Change a class that exists");
    add_changing(*set, options);
    set->callback([&] { partition_set_command(options); });

    CLI::App *restore =
        partition->add_subcommand("restore", "Undo what was kept, or left by a crash");
    restore->add_flag("--dry-run", options.dry_run, "Print the changes, and make none");
    restore->callback([&] { partition_restore_command(options); });

    CLI::App *agent =
        partition->add_subcommand("agent", "Serve a QEMU guest's requests for partitions");
    agent->add_option("PARTITIONS", options.ways, "Those allowed, like 1=0x00f,2=0x0f0")
        ->required();
    agent->add_option("--serial", options.serial, "The socket of the guest's serial port")
        ->required();
    agent->add_option("--qmp", options.monitor, "The socket of QEMU's monitor")->required();
    agent->callback([&] { partition_agent_command(options); });
}

void add_a4(CLI::App &app, Options &all) {
    A4Options &options = all.a4;
    CLI::App *a4 = app.add_subcommand("a4", "Run the A4 cache controller");
    a4->add_option("FILE,--config", options.config, "The workloads, in TOML")->required();
    add_changing(*a4, all.partition);
    a4->add_option("--record", options.record, "Save the samples in this file");
    a4->add_option("--replay", options.replay, "Decide from saved samples, and change nothing")
        ->excludes(a4->add_flag("--simulate", options.simulate, "Run on a model of a cache"));
    add_count(*a4, "--steps", options.steps,
              "End after N samples (default: never; 60 if simulated)", 1);
    add_count(*a4, "--seed", options.seed, "Of the simulation (default: 1)");
    a4->add_option("--stage", options.stage, "default, isolate, or a to d (default: the file's)");
    a4->add_option("--only", options.only, "A workload to keep; the others are left out")
        ->allow_extra_args(false);
    a4->add_option("--ways", options.ways, "NAME=MASK, under isolate")->allow_extra_args(false);
    a4->callback([&] { a4_command(options, all.partition.partitioner()); });

    CLI::App *load =
        app.add_subcommand("a4-load", "Read memory until stopped, as a workload for A4");
    load->add_option("SIZE", all.path, "Like 4M")->required();
    load->add_flag("--sequential", all.sequential, "In order, and not at random");
    load->callback([&] { memory_load_command(parse_bytes(all.path), all.sequential); });
}

void add_internal(CLI::App &app, Options &options) {
    ReplayOptions &replay = options.replay;
    CLI::App *plan = app.add_subcommand("plan");
    CLI::App *embedded = app.add_subcommand("embedded");
    for (CLI::App *command : {plan, embedded}) {
        command->add_option("--trace", replay.trace)->required();
        add_replay_plan(*command, replay.plan);
        command->add_option("--routes", replay.routes);
        command->add_option("--profile", replay.profile);
    }
    embedded->add_option("--chain", replay.chain);
    embedded->add_option("--placement", replay.placement);
    embedded->add_option("--drift", replay.drift);
    embedded->add_option("--capture", replay.files.capture);
    embedded->add_option("--samples", replay.files.samples);
    embedded->add_option("--samples-held", replay.files.samples_held);
    embedded->add_option("--mebibytes", replay.mebibytes);
    plan->add_option("--placement", options.placements);
    plan->callback([&] { plan_command(replay, options.placements); });
    app.add_subcommand("sources")->callback(sources_command);
    embedded->callback([&] { embedded_command(replay); });

    CLI::App *settings = app.add_subcommand("check-settings");
    settings->add_option("SETTINGS", options.settings);
    settings->callback([&] { check_settings_command(options.settings); });

    CLI::App *rules = app.add_subcommand("rules");
    rules->add_option("--routes", options.rules.routes);
    rules->add_option("--trace", options.rules.trace);
    rules->add_option("--queues", options.rules.queues)->delimiter(',')->required();
    rules->add_option("--max-rules", options.rules.most_rules)->required();
    rules->callback([&] { rules_command(options.rules); });

    CLI::App *round = app.add_subcommand("placement-round");
    CLI::App *start_up = app.add_subcommand("start-up");
    CLI::App *drift = app.add_subcommand("drift");
    for (CLI::App *command : {round, start_up, drift})
        command->add_option("--sizes", options.sizes)->delimiter(',')->required();
    drift->add_option("--duration", options.seconds)->required();
    round->callback([&] { placement_round_command(replay.cpus, options.sizes); });
    start_up->callback([&] { start_up_command(replay.cpus[1], options.sizes[0]); });
    drift->callback([&] { drift_command(replay.cpus[1], options.sizes[0], options.seconds); });

    for (CLI::App *command : {embedded, round, start_up, drift})
        command->add_option("--cpus", replay.cpus)->delimiter(',')->expected(2)->required();

    CLI::App *containers = app.add_subcommand("containers");
    CLI::App *costs = app.add_subcommand("heap-costs");
    CLI::App *access = app.add_subcommand("slice-access");
    CLI::App *workloads = app.add_subcommand("workloads");
    CLI::App *isolation = app.add_subcommand("isolation");
    CLI::App *listing = app.add_subcommand("a4-workloads");
    workloads->add_option("--requests", options.count)->required();
    workloads->add_option("--peer", options.path);
    isolation->add_option("--eighths", options.sizes)->required();
    listing->add_option("FILE", options.path)->required();
    workloads->callback([&] { workloads_command(replay.cpus[0], options.count, options.path); });
    isolation->callback([&] { isolation_command(replay.cpus[0], options.sizes.at(0)); });
    listing->callback([&] { a4_workloads_command(options.path); });
    for (CLI::App *command : {containers, costs, access, workloads, isolation})
        command->add_option("--cpus", replay.cpus)->delimiter(',')->required();
    containers->add_option("CONTAINER", options.path)->required();
    containers->add_option("BYTES", options.bytes)->required();
    containers->add_option("ARMS", options.placements)->required();
    containers->callback(
        [&] { containers_command(replay.cpus, options.path, options.bytes, options.placements); });
    access->add_option("BYTES", options.bytes)->required();
    access->add_flag("--each-slice", options.each_slice);
    access->callback(
        [&] { slice_access_command(replay.cpus[0], options.bytes, options.each_slice); });
    costs->callback([&] { heap_costs_command(replay.cpus[0]); });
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
    add_trace(app, options.trace, options.workload);
    add_exec(app, options.exec);
    add_routes(app, options.path);
    add_partition(app, options.partition);
    add_a4(app, options);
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
    } catch (const Interrupted &error) {
        return fail(exit_interrupted, error.what());
    } catch (const std::bad_alloc &) {
        return fail(exit_failed, "out of memory: use a shorter trace");
    } catch (const std::exception &error) {
        return fail(exit_failed, error.what());
    }
}
