// Preloaded into Click, it writes the addresses of headers to the file that HEADER_LOG names. They
// are those that port 0 receives or, if no port is started, those that are freed in bursts.
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <rte_ethdev.h>

namespace {

bool watches_a_port = false;

uint16_t log_headers(uint16_t, uint16_t, rte_mbuf **mbufs, uint16_t count, uint16_t, void *) {
    static FILE *const log = std::fopen(std::getenv("HEADER_LOG"), "w");
    for (uint16_t i = 0; i < count; ++i)
        std::fprintf(log, "%p\n", rte_pktmbuf_mtod(mbufs[i], void *));
    return count;
}

} // namespace

extern "C" int rte_eth_dev_start(uint16_t port) {
    if (port == 0 && !watches_a_port)
        watches_a_port = rte_eth_add_rx_callback(port, 0, log_headers, nullptr);
    return reinterpret_cast<int (*)(uint16_t)>(dlsym(RTLD_NEXT, "rte_eth_dev_start"))(port);
}

extern "C" void rte_pktmbuf_free_bulk(rte_mbuf **mbufs, unsigned count) {
    if (!watches_a_port)
        log_headers(0, 0, mbufs, count, 0, nullptr);
    for (unsigned i = 0; i < count; ++i)
        rte_pktmbuf_free(mbufs[i]);
}
