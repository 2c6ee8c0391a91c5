// Preloaded into Click, it makes a virtual device stand in for a NIC with rules: a packet's mark is
// the last three bytes of its source MAC address, where a test's model of the rules has put it.
#include <cstdlib>
#include <dlfcn.h>
#include <rte_ethdev.h>

namespace {

uint16_t mark_packets(uint16_t, uint16_t, rte_mbuf **mbufs, uint16_t count, uint16_t, void *) {
    for (uint16_t i = 0; i < count; ++i) {
        const uint8_t *source = rte_pktmbuf_mtod_offset(mbufs[i], uint8_t *, 6);
        mbufs[i]->hash.fdir.hi = source[3] << 16 | source[4] << 8 | source[5];
        mbufs[i]->ol_flags |= mbufs[i]->hash.fdir.hi ? RTE_MBUF_F_RX_FDIR_ID : 0;
    }
    return count;
}

} // namespace

extern "C" int rte_eth_dev_start(uint16_t port) {
    rte_eth_dev_info device{};
    rte_eth_dev_info_get(port, &device);
    for (uint16_t queue = 0; queue < device.nb_rx_queues; ++queue)
        rte_eth_add_rx_callback(port, queue, mark_packets, nullptr);
    return reinterpret_cast<int (*)(uint16_t)>(dlsym(RTLD_NEXT, "rte_eth_dev_start"))(port);
}

/// It also claims to have missed as many packets as MISSED says.
extern "C" int rte_eth_stats_get(uint16_t port_id, rte_eth_stats *stats) {
    const int status = reinterpret_cast<int (*)(uint16_t, rte_eth_stats *)>(
        dlsym(RTLD_NEXT, "rte_eth_stats_get"))(port_id, stats);
    if (const char *missed = std::getenv("MISSED"))
        stats->imissed = std::strtoull(missed, nullptr, 10);
    return status;
}
