// All that differs between DPDK 22.11, which the code is written for, later DPDKs, and the 20.02 of
// FastClick's metron branch.
#pragma once

#include <cerrno>
#include <cstring>
#include <rte_ethdev.h>
#include <rte_lcore.h>
#include <rte_version.h>

#if RTE_VERSION < RTE_VERSION_NUM(21, 11, 0, 0)
#define RTE_MEMPOOL_F_NO_IOVA_CONTIG MEMPOOL_F_NO_IOVA_CONTIG
#define RTE_ETH_RETA_GROUP_SIZE RTE_RETA_GROUP_SIZE
#define RTE_ETH_RSS_IP ETH_RSS_IP
#define RTE_ETH_RSS_TCP ETH_RSS_TCP
#define RTE_ETH_RSS_UDP ETH_RSS_UDP
#define RTE_ETH_MQ_RX_NONE ETH_MQ_RX_NONE
#define RTE_ETH_MQ_RX_RSS ETH_MQ_RX_RSS
#define RTE_MBUF_F_RX_FDIR_ID PKT_RX_FDIR_ID
#define rte_mempool_get_header __mempool_get_header
#endif

#if RTE_VERSION < RTE_VERSION_NUM(20, 11, 0, 0)
#define rte_get_main_lcore rte_get_master_lcore
#define RTE_LCORE_FOREACH_WORKER RTE_LCORE_FOREACH_SLAVE
#endif

extern "C" { // which the old headers do not say themselves
#include <rte_fib.h>
#include <rte_fib6.h>
#include <rte_rib6.h>
#include <rte_service_component.h>
}

namespace nearslice {

/// Runs `work` to its end on the CPUs that DPDK leaves free; not at all if no thread can start.
template <typename Work>
void run_on_control_thread(Work work) {
#if RTE_VERSION >= RTE_VERSION_NUM(23, 11, 0, 0)
    const auto run = [](void *it) { return (*static_cast<Work *>(it))(), uint32_t{0}; };
    if (rte_thread_t thread{}; rte_thread_create_control(&thread, "nearslice", run, &work) == 0)
        rte_thread_join(thread, nullptr);
#else
    const auto run = [](void *it) -> void * { return (*static_cast<Work *>(it))(), nullptr; };
    if (pthread_t thread{}; rte_ctrl_thread_create(&thread, "nearslice", nullptr, run, &work) == 0)
        pthread_join(thread, nullptr);
#endif
}

inline const rte_devargs *devargs_of(const rte_device *device) {
#if RTE_VERSION >= RTE_VERSION_NUM(22, 11, 0, 0)
    return rte_dev_devargs(device);
#else
    return device->devargs;
#endif
}

#if RTE_VERSION >= RTE_VERSION_NUM(24, 11, 0, 0)
inline rte_ipv6_addr *as_fib6_address(void *bytes) {
    return static_cast<rte_ipv6_addr *>(bytes);
}
inline rte_ipv6_addr *as_fib6_addresses(void *bytes) {
    return as_fib6_address(bytes);
}
#else
inline uint8_t *as_fib6_address(void *bytes) {
    return static_cast<uint8_t *>(bytes);
}
inline auto *as_fib6_addresses(void *bytes) {
    return static_cast<uint8_t(*)[RTE_FIB6_IPV6_ADDR_SIZE]>(bytes); // NOLINT(*-avoid-c-arrays)
}
#endif

inline int configuration_of(uint16_t port, rte_eth_conf &configuration) {
#if RTE_VERSION >= RTE_VERSION_NUM(21, 11, 0, 0)
    return rte_eth_dev_conf_get(port, &configuration);
#else
    configuration = rte_eth_devices[port].data->dev_conf;
    return 0;
#endif
}

inline int stop_port(uint16_t port) {
#if RTE_VERSION >= RTE_VERSION_NUM(20, 11, 0, 0)
    return rte_eth_dev_stop(port);
#else
    rte_eth_dev_stop(port);
    rte_eth_dev &device = rte_eth_devices[port];
    // memif cannot stop here. Until a peer connects, it has nothing to stop.
    if (std::strcmp(device.device->driver->name, "net_memif") == 0 &&
        !device.data->dev_link.link_status)
        device.data->dev_started = 0;
    return device.data->dev_started ? -ENOTSUP : 0;
#endif
}

} // namespace nearslice
