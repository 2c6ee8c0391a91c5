#include "pool/rx_binding.hh"

#include "base/error.hh"
#include "pool/director.hh"
#include "pool/dpdk_compat.hh"

#include <dlfcn.h>
#include <rte_ethdev.h>
#include <vector>

namespace nearslice {
namespace {

void check(int status, uint16_t port, const std::string &step) {
    if (status < 0)
        throw Error("cannot ", step, " port ", port, ": ", rte_strerror(-status),
                    "; its driver does not allow new pools, so use it without CacheDirector, or "
                    "apply the pool hook in patches/");
}

/// Returns the device's RSS table, which is empty if it has none.
std::vector<rte_eth_rss_reta_entry64> read_rss_table(uint16_t port, uint16_t entries) {
    std::vector<rte_eth_rss_reta_entry64> table((entries + RTE_ETH_RETA_GROUP_SIZE - 1) /
                                                RTE_ETH_RETA_GROUP_SIZE);
    for (rte_eth_rss_reta_entry64 &group : table)
        group.mask = UINT64_MAX;
    if (table.empty() || rte_eth_dev_rss_reta_query(port, table.data(), entries) != 0)
        table.clear();
    return table;
}

} // namespace

void bind_rx_pools(uint16_t port, uint16_t descriptors,
                   const std::map<uint16_t, rte_mempool *> &pools_by_queue) {
    rte_eth_dev_info device{};
    check(rte_eth_dev_info_get(port, &device), port, "query");
    std::vector<rte_eth_rss_reta_entry64> rss_table = read_rss_table(port, device.reta_size);

    check(stop_port(port), port, "stop");
    for (const auto &[queue, pool] : pools_by_queue) {
        const int status = rte_eth_rx_queue_setup(port, queue, descriptors,
                                                  std::max(0, rte_eth_dev_socket_id(port)),
                                                  &device.default_rxconf, pool);
        // With infinite_rx, net_pcap takes the pool and then fails to reread the file that
        // stopping closed. It still has the packets from the first time.
        if (status != -ENOENT || std::string(device.driver_name) != "net_pcap")
            check(status, port, concat("set up queue ", queue, " of"));
    }
    check(rte_eth_dev_start(port), port, "restart");

    if (!rss_table.empty())
        check(rte_eth_dev_rss_reta_update(port, rss_table.data(), device.reta_size), port,
              "restore the RSS table of");
}

bool offer_rx_pools(uint16_t port, RxPoolSource source) {
    using Hook = rte_mempool *(*)(uint16_t port, uint16_t queue, uint16_t descriptors);
    static std::map<uint16_t, RxPoolSource> sources;
    auto *hook = static_cast<Hook *>(dlsym(RTLD_DEFAULT, "click_rx_pool_hook"));
    if (!hook)
        return false;
    if (source)
        sources[port] = std::move(source);
    else
        sources.erase(port);
    const Hook ask = [](uint16_t asking_port, uint16_t queue, uint16_t descriptors) {
        const auto found = sources.find(asking_port);
        return found == sources.end() ? nullptr : found->second(queue, descriptors);
    };
    *hook = sources.empty() ? nullptr : ask;
    return true;
}

void watch_rx_queue(uint16_t port, uint16_t queue, Director &director) {
    const auto after_poll = [](uint16_t, uint16_t, rte_mbuf **received, uint16_t count, uint16_t,
                               void *self) {
        static_cast<Director *>(self)->poll(received, count);
        return count;
    };
    if (!rte_eth_add_rx_callback(port, queue, after_poll, &director))
        throw Error("cannot watch queue ", queue, " of port ", port, ": ", rte_strerror(rte_errno),
                    "; name a PLACEMENT, and give DRIFT off");
}

} // namespace nearslice
