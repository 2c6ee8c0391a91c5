#include "heap/exec_plan.hh"

#include "base/error.hh"
#include "base/output_file.hh"
#include "slice/probe.hh"

#include <cstring>
#include <nlohmann/json.hpp>
#include <sstream>
#include <sys/file.h>

namespace nearslice {

namespace {

std::string statistics_text(const HeapStatistics &sums, const std::string &method,
                            uint64_t processes) {
    return Json{{"format", 1},
                {"placement", sums.placement},
                {"reason", sums.reason},
                {"method", method},
                {"processes", processes},
                {"placed_bytes", sums.placed_bytes},
                {"placed_bytes_per_slice", sums.placed_bytes_per_slice},
                {"dense_bytes", sums.dense_bytes},
                {"overflows", sums.overflows},
                {"ordinary", sums.ordinary}}
               .dump() +
           '\n';
}

} // namespace

std::string ExecPlan::text() const {
    return concat(static_cast<int>(policy.kind), ' ', policy.placement.name(), ' ',
                  policy.threshold_bytes, ' ', policy.dense_first_bytes, ' ', arena_bytes, ' ',
                  profile_text(profile), '\n', statistics_path);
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
    HeapStatistics none;
    none.placement = plan.policy.name();
    none.reason = reason;
    none.placed_bytes_per_slice.resize(plan.profile.slices);
    write_file(plan.statistics_path, statistics_text(none, method_name(plan.profile.method), 0));
}

void add_statistics(const std::string &path, const HeapStatistics &counts,
                    const HeapStatistics &inherited) {
    const std::unique_ptr<FILE, int (*)(FILE *)> file(std::fopen(path.c_str(), "r+e"), std::fclose);
    if (!file || flock(fileno(file.get()), LOCK_EX) != 0)
        throw Error("cannot open ", path, ": ", std::strerror(errno));
    std::string text;
    for (int byte = 0; (byte = std::fgetc(file.get())) != EOF;)
        text += static_cast<char>(byte);
    const nlohmann::json old = parse_json(text, true);
    HeapStatistics sums = counts;
    sums.placement = old.at("placement");
    sums.reason = old.at("reason");
    sums.placed_bytes += old.at("placed_bytes").get<uint64_t>() - inherited.placed_bytes;
    sums.dense_bytes += old.at("dense_bytes").get<uint64_t>() - inherited.dense_bytes;
    sums.overflows += old.at("overflows").get<uint64_t>() - inherited.overflows;
    sums.ordinary += old.at("ordinary").get<uint64_t>() - inherited.ordinary;
    for (size_t slice = 0; slice < sums.placed_bytes_per_slice.size(); ++slice)
        sums.placed_bytes_per_slice[slice] +=
            old.at("placed_bytes_per_slice").at(slice).get<uint64_t>() -
            inherited.placed_bytes_per_slice[slice];
    text = statistics_text(sums, old.at("method"), old.at("processes").get<uint64_t>() + 1);
    std::rewind(file.get()); // the numbers only grow, so the new text covers the old
    if (std::fputs(text.c_str(), file.get()) < 0 || std::fflush(file.get()) != 0)
        throw Error("cannot write ", path, ": ", std::strerror(errno));
}

} // namespace nearslice
