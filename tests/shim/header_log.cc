// Preloaded into Click, it writes the address of every header that port 0 receives to the file
// that HEADER_LOG names.
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <rte_ethdev.h>

namespace {

uint16_t log_headers(uint16_t, uint16_t, rte_mbuf **mbufs, uint16_t count, uint16_t, void *log) {
    for (uint16_t i = 0; i < count; ++i)
        std::fprintf(static_cast<FILE *>(log), "%p\n", rte_pktmbuf_mtod(mbufs[i], void *));
    return count;
}

} // namespace

extern "C" int rte_eth_dev_start(uint16_t port) {
    static FILE *log = nullptr;
    if (port == 0 && !log && (log = std::fopen(std::getenv("HEADER_LOG"), "w")))
        rte_eth_add_rx_callback(port, 0, log_headers, log);
    return reinterpret_cast<int (*)(uint16_t)>(dlsym(RTLD_NEXT, "rte_eth_dev_start"))(port);
}
