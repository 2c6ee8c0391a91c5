#include "heap/exec_plan.hh"

#include "base/error.hh"
#include "base/output_file.hh"
#include "slice/probe.hh"

#include <cstring>
#include <nlohmann/json.hpp>
#include <sys/file.h>

namespace nearslice {

using Json = nlohmann::ordered_json;

std::string ExecPlan::text() const {
    std::ostringstream out;
    out << policy.kind << ' ' << policy.placement.name() << ' ' << policy.threshold_bytes << ' '
        << policy.dense_first_bytes << ' ' << arena_bytes << ' ' << profile_text(profile) << '\n'
        << statistics_path;
    return out.str();
}

ExecPlan ExecPlan::parse(const std::string &text) {
    ExecPlan plan;
    std::istringstream in(text);
    unsigned kind = 0;
    std::string placement;
    std::string profile;
    if (!std::getline(in >> kind >> placement >> plan.policy.threshold_bytes >>
                          plan.policy.dense_first_bytes >> plan.arena_bytes,
                      profile) ||
        kind > HeapPolicy::banded)
        throw InputError(variable, " is damaged: leave it to `nearslice exec`");
    std::getline(in, plan.statistics_path, '\0');
    plan.policy.kind = static_cast<HeapPolicy::Kind>(kind);
    plan.policy.placement = Placement::parse(placement);
    plan.profile = parse_profile(profile, variable);
    return plan;
}

std::unique_ptr<LineHeap> ExecPlan::make_heap() const {
    // Little, as the program may limit its address space later. Beyond it, blocks are glibc's.
    const size_t dense_bytes =
        huge_page_bytes + policy.dense_first_bytes * profile.read_cycles.size();
    SliceMap map =
        map_as_found(Machine::real(), profile.method, profile.read_cycles, profile.function);
    return std::make_unique<LineHeap>(std::make_unique<LineArena>(map, arena_bytes, dense_bytes),
                                      policy, "");
}

void start_statistics(const ExecPlan &plan, const std::string &reason) {
    const Json empty = {{"format", 1},
                        {"placement", plan.policy.name()},
                        {"reason", reason},
                        {"method", method_name(plan.profile.method)},
                        {"processes", 0},
                        {"placed_bytes", 0},
                        {"placed_bytes_per_slice", std::vector<int>(plan.profile.slices)},
                        {"dense_bytes", 0},
                        {"overflows", 0},
                        {"ordinary", 0}};
    const std::string text = empty.dump() + '\n';
    OutputFile file(plan.statistics_path);
    file.write(text.data(), text.size());
    file.finish();
}

void add_statistics(const std::string &path, const HeapStatistics &counts,
                    const HeapStatistics &inherited) {
    const std::unique_ptr<FILE, int (*)(FILE *)> file(std::fopen(path.c_str(), "r+e"), std::fclose);
    if (!file || flock(fileno(file.get()), LOCK_EX) != 0)
        throw Error("cannot open ", path, ": ", std::strerror(errno));
    Json sums = Json::parse(file.get());
    const auto add = [](Json &sum, uint64_t more) { sum = sum.get<uint64_t>() + more; };
    add(sums.at("processes"), 1);
    add(sums.at("placed_bytes"), counts.placed_bytes - inherited.placed_bytes);
    add(sums.at("dense_bytes"), counts.dense_bytes - inherited.dense_bytes);
    add(sums.at("overflows"), counts.overflows - inherited.overflows);
    add(sums.at("ordinary"), counts.ordinary - inherited.ordinary);
    for (size_t slice = 0; slice < counts.placed_bytes_per_slice.size(); ++slice)
        add(sums.at("placed_bytes_per_slice").at(slice),
            counts.placed_bytes_per_slice[slice] - inherited.placed_bytes_per_slice[slice]);
    std::rewind(file.get()); // the numbers only grow, so the new text covers the old
    if (std::fputs((sums.dump() + '\n').c_str(), file.get()) < 0 || std::fflush(file.get()) != 0)
        throw Error("cannot write ", path, ": ", std::strerror(errno));
}

} // namespace nearslice
