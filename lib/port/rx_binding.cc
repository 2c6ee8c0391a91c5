#include "port/rx_binding.hh"

#include "base/error.hh"
#include "pool/director.hh"
#include "pool/dpdk_compat.hh"
#include "port/port.hh"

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

unsigned node_of(uint16_t port) {
    return std::max(0, rte_eth_dev_socket_id(port));
}

/// A virtio device keeps its posted buffers when it stops. Its driver resets it only when the
/// features that it asks for change, so we ask for others and then for the old ones again.
void reset_virtio(uint16_t port, const rte_eth_dev_info &device, Descriptors descriptors) {
    rte_eth_conf original{};
    check(configuration_of(port, original), port, "query");
    rte_eth_conf other{};
    other.rxmode.mq_mode = original.rxmode.mq_mode ? RTE_ETH_MQ_RX_NONE : RTE_ETH_MQ_RX_RSS;
    const uint32_t log_level = rte_log_get_global_level();
    rte_log_set_global_level(RTE_LOG_CRIT); // a device without RSS refuses, after the reset
    rte_eth_dev_configure(port, device.nb_rx_queues, device.nb_tx_queues, &other);
    rte_log_set_global_level(log_level);

    check(rte_eth_dev_configure(port, device.nb_rx_queues, device.nb_tx_queues, &original), port,
          "reset");
    for (uint16_t queue = 0; queue < device.nb_tx_queues; ++queue)
        check(rte_eth_tx_queue_setup(port, queue, descriptors.tx, node_of(port), nullptr), port,
              concat("set up transmit queue ", queue, " of"));
}

} // namespace

void bind_rx_pools(uint16_t port, Descriptors descriptors,
                   const std::map<uint16_t, rte_mempool *> &pools_by_queue) {
    rte_eth_dev_info device{};
    check(rte_eth_dev_info_get(port, &device), port, "query");
    const std::vector<uint16_t> rss_table = read_rss_table(port);

    check(stop_port(port), port, "stop");
    if (driver_of(port) == "net_virtio" && pools_by_queue.size() == device.nb_rx_queues)
        reset_virtio(port, device, descriptors);
    for (const auto &[queue, pool] : pools_by_queue) {
        const int status = rte_eth_rx_queue_setup(port, queue, descriptors.rx, node_of(port),
                                                  &device.default_rxconf, pool);
        // With infinite_rx, net_pcap takes the pool and then fails to reread the file that
        // stopping closed. It still has the packets from the first time.
        if (status != -ENOENT || std::string(device.driver_name) != "net_pcap")
            check(status, port, concat("set up queue ", queue, " of"));
    }
    check(rte_eth_dev_start(port), port, "restart");

    // Without RSS, a port may have a table that can be read and not written.
    if (read_rss_table(port) != rss_table)
        check(write_rss_table(port, rss_table), port, "restore the RSS table of");
}

void offer_rx_pools(uint16_t port, RxPoolSource source) {
    using Hook = rte_mempool *(*)(uint16_t port, uint16_t queue, uint16_t descriptors);
    static std::map<uint16_t, RxPoolSource> sources;
    auto *hook = static_cast<Hook *>(dlsym(RTLD_DEFAULT, "click_rx_pool_hook"));
    if (!hook)
        return;
    if (source)
        sources[port] = std::move(source);
    else
        sources.erase(port);
    const Hook ask = [](uint16_t asking_port, uint16_t queue, uint16_t descriptors) {
        const auto found = sources.find(asking_port);
        return found == sources.end() ? nullptr : found->second(queue, descriptors);
    };
    *hook = sources.empty() ? nullptr : ask;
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
