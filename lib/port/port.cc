#include "port/port.hh"

#include "base/error.hh"
#include "pool/dpdk_compat.hh"

#include <array>
#include <mutex>

namespace nearslice {
namespace {

constexpr size_t group_size = RTE_ETH_RETA_GROUP_SIZE;

rte_eth_dev_info info_of(uint16_t port) {
    rte_eth_dev_info device{};
    return rte_eth_dev_info_get(port, &device) == 0 ? device : rte_eth_dev_info{};
}

std::vector<rte_eth_rss_reta_entry64> groups_for(size_t entries) {
    return {(entries + group_size - 1) / group_size, rte_eth_rss_reta_entry64{UINT64_MAX, {}}};
}

rte_eth_link link_of(uint16_t port) {
    // Asked by two threads at once, igb says that the link is down.
    static std::mutex asking;
    const std::scoped_lock alone(asking);
    rte_eth_link link{};
    return rte_eth_link_get_nowait(port, &link) == 0 ? link : rte_eth_link{};
}

} // namespace

std::string driver_of(uint16_t port) {
    const char *name = info_of(port).driver_name;
    return name ? name : "";
}

/// A virtual device is named after its driver, and any other after its address on a bus.
bool is_nic(uint16_t port) {
    std::array<char, RTE_ETH_NAME_MAX_LEN> buffer{};
    if (rte_eth_dev_get_name_by_port(port, buffer.data()) != 0)
        return false;
    const std::string_view name = buffer.data();
    const auto begins = [&](std::string_view prefix) { return name.rfind(prefix, 0) == 0; };
    const bool is_virtual =
        (begins("net_") || begins("eth_") || begins("virtio_user")) && name.find(':') == name.npos;
    return !is_virtual || begins("net_bonding") || begins("net_failsafe");
}

bool link_is_up(uint16_t port) {
    return link_of(port).link_status;
}

Json describe_port(uint16_t port) {
    rte_ether_addr address{};
    std::array<char, RTE_ETHER_ADDR_FMT_SIZE> text{};
    rte_eth_macaddr_get(port, &address);
    rte_ether_format_addr(text.data(), text.size(), &address);
    const rte_eth_link link = link_of(port);
    rte_eth_stats counts{};
    rte_eth_stats_get(port, &counts);
    return {{"port", port},
            {"driver", driver_of(port)},
            {"address", text.data()},
            {"link", link.link_status != 0},
            {"mbps", link.link_speed == UINT32_MAX ? 0 : link.link_speed},
            {"queues", info_of(port).nb_rx_queues},
            {"received", counts.ipackets},
            {"received_bytes", counts.ibytes},
            {"missed", counts.imissed},
            {"receive_errors", counts.ierrors},
            {"sent", counts.opackets},
            {"sent_bytes", counts.obytes},
            {"send_errors", counts.oerrors}};
}

Rss blank_rss(uint16_t port) {
    constexpr size_t usual_key_bytes = 40;
    const rte_eth_dev_info device = info_of(port);
    if (!is_nic(port) || !device.flow_type_rss_offloads)
        return {};
    return {std::vector<uint8_t>(device.hash_key_size ?: usual_key_bytes),
            std::vector<uint16_t>(device.reta_size)};
}

std::vector<uint16_t> read_rss_table(uint16_t port) {
    std::vector<uint16_t> queues(info_of(port).reta_size);
    std::vector<rte_eth_rss_reta_entry64> groups = groups_for(queues.size());
    if (queues.empty() || rte_eth_dev_rss_reta_query(port, groups.data(), queues.size()) != 0)
        return {};
    for (size_t entry = 0; entry < queues.size(); ++entry)
        queues[entry] = groups[entry / group_size].reta[entry % group_size];
    return queues;
}

int write_rss_table(uint16_t port, const std::vector<uint16_t> &queues) {
    std::vector<rte_eth_rss_reta_entry64> groups = groups_for(queues.size());
    for (size_t entry = 0; entry < queues.size(); ++entry)
        groups[entry / group_size].reta[entry % group_size] = queues[entry];
    return rte_eth_dev_rss_reta_update(port, groups.data(), queues.size());
}

int write_rss(uint16_t port, const Rss &rss) {
    std::vector<uint8_t> key = rss.key;
    rte_eth_rss_conf hash{};
    hash.rss_key = key.data();
    hash.rss_key_len = key.size();
    hash.rss_hf =
        (RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP | RTE_ETH_RSS_TCP) & info_of(port).flow_type_rss_offloads;
    return rte_eth_dev_rss_hash_update(port, &hash) ?: write_rss_table(port, rss.queues);
}

void spread_over(uint16_t port, const std::vector<uint16_t> &queues) {
    std::vector<uint16_t> table = blank_rss(port).queues;
    if (table.empty() || info_of(port).nb_rx_queues == 1)
        return;
    for (size_t entry = 0; entry < table.size(); ++entry)
        table[entry] = queues[entry % queues.size()];
    if (const int status = write_rss_table(port, table))
        throw Error("cannot set the RSS table of port ", port, ": ", rte_strerror(-status));
}

} // namespace nearslice
