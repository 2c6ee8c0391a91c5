// What `nearslice exec` hands to each process that it places, and what they hand back.
#pragma once

#include "heap/line_heap.hh"
#include "slice/profile.hh"

namespace nearslice {

/// The command measures once, so that no process has to.
struct ExecPlan {
    static constexpr const char *variable = "NEARSLICE_EXEC_PLAN";

    Profile profile;
    HeapPolicy policy;
    size_t arena_bytes = 0;
    std::string statistics_path; ///< absolute, or empty

    std::string text() const;
    static ExecPlan parse(const std::string &text);

    std::unique_ptr<LineHeap> make_heap() const;
};

/// Writes the statistics of no process yet. docs/formats.md has the fields.
void start_statistics(const ExecPlan &plan, const std::string &reason);

/// Adds one process's counts, less those that it `inherited`. Processes take turns.
void add_statistics(const std::string &path, const HeapStatistics &counts,
                    const HeapStatistics &inherited);

} // namespace nearslice
