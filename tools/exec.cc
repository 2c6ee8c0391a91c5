// `nearslice exec`, which measures once, and then becomes the program with the heap preloaded.
#include "base/error.hh"
#include "base/output_file.hh"
#include "base/text.hh"
#include "command.hh"
#include "heap/calibration.hh"
#include "heap/exec_plan.hh"
#include "slice/probe.hh"

#include <cstring>
#include <filesystem>
#include <unistd.h>

namespace nearslice {
namespace {

void preload(const ExecPlan &plan) {
    const std::string library =
        std::filesystem::read_symlink("/proc/self/exe").replace_filename("nearslice-preload.so");
    if (library.find_first_of(" :") != std::string::npos)
        throw Error("cannot preload ", library,
                    ": install nearslice under a path with no space or colon");
    const char *others = getenv("LD_PRELOAD");
    setenv("LD_PRELOAD", (others && *others ? concat(library, ':', others) : library).c_str(), 1);
    setenv(ExecPlan::variable, plan.text().c_str(), 1);
}

/// Returns the files that we or the program may read: any of its arguments, and wherever PATH finds
/// it.
std::vector<std::string> inputs_of(const std::vector<std::string> &program,
                                   const std::string &profile) {
    std::vector<std::string> inputs = program;
    inputs.insert(inputs.end(), {profile, "-"});
    const char *folders = getenv("PATH");
    for (const std::string_view folder : split(folders ? folders : "", ":"))
        inputs.push_back(concat(folder, '/', program.at(0)));
    return inputs;
}

/// Returns the reason for what it chose.
std::string make_plan(const Arguments &arguments, const HeapPolicy &wanted, ExecPlan &plan) {
    Machine &machine = Machine::real();
    const std::string profile = arguments.text("profile");
    const unsigned simulated_slices = arguments.find<unsigned>("simulate").value_or(0);
    const uint64_t arena_bytes = arguments.size("arena");
    plan.policy = {HeapPolicy::fixed, {Placement::stock}};
    if (wanted.is(Placement::stock))
        return "";
    if (!simulated_slices && profile.empty() && known_to_lack_slices(machine))
        return "this machine showed no slices when `nearslice probe` last ran";
    const SliceMap map = simulated_slices
                             ? SliceMap::simulated(simulated_slices, usable_cpus())
                             : select_map(machine, usable_cpus(), {Source::automatic, profile});
    plan.profile = Profile::of(map, machine.identity());
    plan.arena_bytes = arena_bytes ? arena_bytes : LineArena::usual_bytes(map);
    const Decision decision = decide(wanted, LineArena(map, plan.arena_bytes, 0));
    plan.policy = decision.policy;
    return decision.reason;
}

} // namespace

void exec_command(const Arguments &arguments) {
    const std::vector<std::string> program = arguments.list("program");
    const std::string statistics = arguments.text("stats");
    refuse_to_overwrite(statistics, inputs_of(program, arguments.text("profile")));
    const HeapPolicy wanted = HeapPolicy::parse(arguments.get("placement"));
    ExecPlan plan;
    const std::string reason = make_plan(arguments, wanted, plan);
    if (!statistics.empty()) {
        plan.statistics_path = std::filesystem::absolute(statistics);
        if (const auto status = std::filesystem::status(plan.statistics_path);
            statistics == "-" || (exists(status) && !is_regular_file(status)))
            throw InputError("each process adds to --stats, so give it a regular file");
        start_statistics(plan, reason);
    }
    if (!plan.policy.is(Placement::stock))
        preload(plan);
    else if (!reason.empty() && !wanted.is(Placement::automatic))
        warn("nothing is placed: " + reason);

    std::vector<char *> argv;
    argv.reserve(program.size() + 1);
    for (const std::string &word : program)
        argv.push_back(const_cast<char *>(word.c_str()));
    argv.push_back(nullptr);
    execvp(argv[0], argv.data());
    throw InputError("cannot run ", program.at(0), ": ", std::strerror(errno));
}

} // namespace nearslice
