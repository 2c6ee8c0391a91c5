// Preloaded into Click, it writes a line for each header that port 0 receives to the file that
// HEADER_LOG names: the CPU, the physical address from the kernel's page tables, and the IOVA.
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <rte_ethdev.h>
#include <sched.h>
#include <utility>

namespace {

uint16_t log_headers(uint16_t, uint16_t, rte_mbuf **mbufs, uint16_t count, uint16_t, void *) {
    static FILE *const log = std::fopen(std::getenv("HEADER_LOG"), "w");
    for (uint16_t i = 0; i < count; ++i)
        std::fprintf(log, "%d %" PRIu64 " %" PRIu64 "\n", sched_getcpu(),
                     rte_mem_virt2phy(rte_pktmbuf_mtod(mbufs[i], void *)),
                     rte_pktmbuf_iova(mbufs[i]));
    return count;
}

void watch_first_port() {
    static bool watching = false;
    rte_eth_dev_info device{};
    if (!std::exchange(watching, true) && rte_eth_dev_info_get(0, &device) == 0)
        for (uint16_t queue = 0; queue < device.nb_rx_queues; ++queue)
            rte_eth_add_rx_callback(0, queue, log_headers, nullptr);
}

} // namespace

extern "C" int rte_eth_dev_start(uint16_t port) {
    if (port == 0)
        watch_first_port();
    return reinterpret_cast<int (*)(uint16_t)>(dlsym(RTLD_NEXT, "rte_eth_dev_start"))(port);
}

/// A secondary process finds the port started.
extern "C" int rte_eal_init(int argc, char **argv) {
    const int used =
        reinterpret_cast<int (*)(int, char **)>(dlsym(RTLD_NEXT, "rte_eal_init"))(argc, argv);
    if (used >= 0 && rte_eal_process_type() == RTE_PROC_SECONDARY)
        watch_first_port();
    return used;
}
