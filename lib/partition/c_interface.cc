#include "base/error.hh"
#include "base/text.hh"
#include "nearslice/partition.h"
#include "partition/class_switcher.hh"

#include <cstring>
#include <mutex>
#include <pthread.h>

namespace nearslice {
namespace {

/// It is never freed, as other threads may still switch while the process exits.
struct ProcessPartitions {
    std::string failure;
    std::optional<ClassSwitcher> switcher;
    std::optional<PartitionPlan> plan;
    std::vector<unsigned> classes; ///< by the plan's index
    pid_t owner = getpid();
};

std::mutex open_mutex;
std::atomic<ProcessPartitions *> opened{nullptr};
thread_local const char *partition_error = "";
thread_local int current_id = 0;

int fail_with(const char *why) {
    partition_error = why;
    return -1;
}

ProcessPartitions *open_partitions(const char *text) {
    auto *made = new ProcessPartitions;
    try {
        text = text ? text : secure_getenv("NEARSLICE_PARTITIONS");
        if (text)
            made->plan.emplace(text);
        const CatCapabilities &capabilities = made->switcher.emplace().capabilities();
        const WayMask lower = way_run(0, capabilities.ways / 2);
        if (!text)
            made->plan.emplace(
                concat(format_hex(lower), ',', format_hex(capabilities.all() & ~lower)));
        for (const WayMask mask : made->plan->masks())
            made->classes.push_back(made->switcher->class_for(mask));
        pthread_atfork(nullptr, nullptr, [] {
            if (ProcessPartitions *all = opened; all && all->switcher)
                all->switcher->close_journal_in_child();
        });
        std::atexit([] {
            if (ProcessPartitions &all = *opened; all.switcher && all.owner == getpid())
                all.switcher->remove_classes();
        });
    } catch (const std::exception &error) {
        made->switcher.reset();
        made->failure = error.what();
    }
    return opened = made;
}

} // namespace
} // namespace nearslice

using namespace nearslice;

int nearslice_open_partitions(const char *plan) {
    const std::lock_guard hold(open_mutex);
    if (const ProcessPartitions *all = opened; all && all->switcher)
        return fail_with("the partitions are open already: open them once, before any switch");
    const ProcessPartitions *all = open_partitions(plan);
    return all->switcher ? 0 : fail_with(all->failure.c_str());
}

int nearslice_set_partition(int id) {
    const ProcessPartitions *all = opened;
    if (!all) {
        const std::lock_guard hold(open_mutex);
        all = opened ? opened.load() : open_partitions(nullptr);
    }
    if (!all->switcher || !all->plan)
        return fail_with(all->failure.c_str());
    const int index = id > 0 ? all->plan->index_of(id) : -1;
    if (id != 0 && index < 0)
        return fail_with("the plan has no such partition: add it, or a mask with no id");
    if (!all->switcher->enter(id ? all->classes[index] : 0))
        return fail_with(std::strerror(errno));
    return std::exchange(current_id, id);
}

const char *nearslice_partition_error() {
    return partition_error;
}
