#include "base/error.hh"
#include "base/output_file.hh"
#include "base/text.hh"
#include "commands.hh"
#include "heap/calibration.hh"
#include "heap/exec_plan.hh"
#include "slice/selection.hh"

#include <cstring>
#include <filesystem>
#include <iostream>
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

/// The files that we or the program may read: any of its arguments, and wherever PATH finds it.
std::vector<std::string> inputs_of(const ExecOptions &options) {
    std::vector<std::string> inputs = options.program;
    inputs.insert(inputs.end(), {options.profile, "-"});
    const char *folders = getenv("PATH");
    for (const std::string_view folder : split(folders ? folders : "", ":"))
        inputs.push_back(concat(folder, '/', options.program[0]));
    return inputs;
}

/// Returns the reason for what it chose.
std::string make_plan(const ExecOptions &options, ExecPlan &plan) {
    Machine &machine = Machine::real();
    const HeapPolicy wanted = HeapPolicy::parse(options.placement);
    plan.policy = {HeapPolicy::fixed, {Placement::stock}};
    if (wanted.is(Placement::stock))
        return "";
    if (!options.simulated_slices && options.profile.empty() && known_to_lack_slices(machine))
        return "this machine showed no slices when `nearslice probe` last ran";
    const SliceMap map =
        options.simulated_slices
            ? SliceMap::simulated(options.simulated_slices, allowed_cpus())
            : select_map(machine, allowed_cpus(), {Source::automatic, options.profile});
    plan.profile = Profile::of(map, machine.identity());
    plan.arena_bytes = options.arena_bytes ? options.arena_bytes : LineArena::usual_bytes(map);
    const Decision decision = decide(wanted, LineArena(map, plan.arena_bytes, 0));
    plan.policy = decision.policy;
    return decision.reason;
}

} // namespace

void exec_command(const ExecOptions &options) {
    refuse_to_overwrite(options.statistics, inputs_of(options));
    ExecPlan plan;
    const std::string reason = make_plan(options, plan);
    if (!options.statistics.empty()) {
        plan.statistics_path = std::filesystem::absolute(options.statistics);
        if (const auto status = std::filesystem::status(plan.statistics_path);
            options.statistics == "-" || (exists(status) && !is_regular_file(status)))
            throw InputError("each process adds to --stats, so give it a regular file");
        start_statistics(plan, reason);
    }
    if (!plan.policy.is(Placement::stock))
        preload(plan);
    else if (!reason.empty() && !HeapPolicy::parse(options.placement).is(Placement::automatic))
        std::cerr << "nearslice: warning: nothing is placed: " << reason << '\n';

    std::vector<char *> arguments;
    arguments.reserve(options.program.size() + 1);
    for (const std::string &word : options.program)
        arguments.push_back(const_cast<char *>(word.c_str()));
    arguments.push_back(nullptr);
    execvp(arguments[0], arguments.data());
    throw InputError("cannot run ", options.program[0], ": ", std::strerror(errno));
}

} // namespace nearslice
