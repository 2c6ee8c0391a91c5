#include "memory/private_eal.hh"

#include "base/cpu.hh"
#include "base/error.hh"
#include "memory/arena.hh"

#include <deque>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_malloc.h>

namespace nearslice {

void start_private_eal(const std::vector<unsigned> &cpus, size_t mebibytes) {
    std::string lcores = "--lcores=";
    for (size_t lcore = 0; lcore < cpus.size(); ++lcore) {
        const ScopedPin is_usable(cpus[lcore]); // DPDK would abort instead of explaining
        lcores += concat(lcore ? "," : "", lcore, '@', cpus[lcore]);
    }
    std::vector<std::string> arguments = {"nearslice",         lcores,        "--no-huge",
                                          "--no-pci",          "--no-shconf", "--no-telemetry",
                                          "--log-level=error", "-m",          concat(mebibytes)};
    std::vector<char *> argv;
    argv.reserve(arguments.size());
    for (std::string &argument : arguments)
        argv.push_back(argument.data());
    if (rte_eal_init(static_cast<int>(argv.size()), argv.data()) < 0)
        throw Error("cannot start DPDK: ", rte_strerror(rte_errno), "; it needs ", mebibytes,
                    " MiB of ordinary memory");
}

int add_transparent_heap(size_t mebibytes) {
    const std::string name = unique_dpdk_name();
    static std::deque<Pages> heaps;
    const Region region = heaps.emplace_back(round_up(mebibytes << 20, huge_page_bytes)).region();
    if (rte_malloc_heap_create(name.c_str()) != 0 ||
        rte_malloc_heap_memory_add(name.c_str(), region.base, region.bytes, nullptr, 0,
                                   huge_page_bytes) != 0)
        throw Error("cannot add a heap to DPDK: ", rte_strerror(rte_errno));
    return rte_malloc_heap_get_socket(name.c_str());
}

} // namespace nearslice
