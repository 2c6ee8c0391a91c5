// What a driver is given is read back through DPDK's own structures.
#include "base/error.hh"
#include "port/flow_rule.hh"
#include "support.hh"

#include <functional>

namespace nearslice {
namespace {

using Check =
    std::function<void(const rte_flow_attr &, const rte_flow_item *, const rte_flow_action *)>;

void install(const char *text, Check check) {
    static Check current;
    current = std::move(check);
    const auto create = [](uint16_t, const rte_flow_attr *attributes, const rte_flow_item *items,
                           const rte_flow_action *actions, rte_flow_error *) {
        current(*attributes, items, actions);
        return reinterpret_cast<rte_flow *>(&current);
    };
    EXPECT_NE(FlowRule(text).install(0, create), nullptr);
}

template <typename T>
const T &as(const void *pointer) {
    return *static_cast<const T *>(pointer);
}

TEST(FlowRule, ReadsARouteAsWeWriteIt) {
    install(
        "group 1 priority 3 ingress pattern eth / ipv4 dst spec 10.1.0.0 dst mask 255.255.0.0 "
        "/ end actions mark id 70000 / queue index 2 / end",
        [](const rte_flow_attr &rule, const rte_flow_item *items, const rte_flow_action *does) {
            EXPECT_EQ(std::tuple(rule.group, rule.priority, +rule.ingress), std::tuple(1, 3, 1));
            EXPECT_EQ(std::tuple(items[0].type, items[0].spec, items[1].type, items[2].type),
                      std::tuple(RTE_FLOW_ITEM_TYPE_ETH, nullptr, RTE_FLOW_ITEM_TYPE_IPV4,
                                 RTE_FLOW_ITEM_TYPE_END));
            const rte_ipv4_hdr mask = as<rte_flow_item_ipv4>(items[1].mask).hdr;
            EXPECT_EQ(+as<rte_flow_item_ipv4>(items[1].spec).hdr.dst_addr, htonl(0x0a010000));
            EXPECT_EQ(std::pair(+mask.src_addr, +mask.dst_addr), std::pair(0U, htonl(0xffff0000)));
            EXPECT_EQ(std::tuple(does[0].type, does[1].type, does[2].type),
                      std::tuple(RTE_FLOW_ACTION_TYPE_MARK, RTE_FLOW_ACTION_TYPE_QUEUE,
                                 RTE_FLOW_ACTION_TYPE_END));
            EXPECT_EQ(as<rte_flow_action_mark>(does[0].conf).id, 70000U);
            EXPECT_EQ(as<rte_flow_action_queue>(does[1].conf).index, 2);
        });
}

TEST(FlowRule, ReadsARuleAsOnosWritesIt) {
    install("ingress pattern eth type is 2048 src spec 02:00:00:00:00:0A src mask "
            "FF:FF:FF:FF:FF:FF / ipv4 proto is 17 src spec 192.0.2.0 src prefix 23 / udp dst is 53 "
            "/ end actions queue index 1 / count /  end\n",
            [](const rte_flow_attr &, const rte_flow_item *items, const rte_flow_action *does) {
                const rte_ether_hdr link = as<rte_flow_item_eth>(items[0].spec).hdr;
                EXPECT_EQ(std::pair(+link.ether_type, +link.src_addr.addr_bytes[5]),
                          std::pair(+htons(0x0800), 10));
                EXPECT_EQ(as<rte_flow_item_ipv4>(items[1].spec).hdr.next_proto_id, 17);
                EXPECT_EQ(as<rte_flow_item_ipv4>(items[1].mask).hdr.next_proto_id, 0xff);
                EXPECT_EQ(+as<rte_flow_item_ipv4>(items[1].mask).hdr.src_addr, htonl(0xfffffe00));
                EXPECT_EQ(+as<rte_flow_item_udp>(items[2].spec).hdr.dst_port, htons(53));
                EXPECT_EQ(+as<rte_flow_item_udp>(items[2].mask).hdr.src_port, 0);
                EXPECT_EQ(does[1].type, RTE_FLOW_ACTION_TYPE_COUNT);
            });
}

TEST(FlowRule, NamesTheWordAtFault) {
    for (const auto &[text, word] : {std::pair("egress pattern end actions end", "egress"),
                                     {"pattern ipv6 / end actions end", "ipv6"},
                                     {"pattern ipv4 dst is 10.0.0 / end actions end", "10.0.0"},
                                     {"pattern ipv4 dst prefix 33 / end actions end", "33"},
                                     {"pattern udp dst is 65536 / end actions end", "65536"},
                                     {"pattern eth / end actions rss / end", "rss"},
                                     {"pattern eth / end actions drop / end more", "more"},
                                     {"pattern eth / end actions queue index 1", "ends early"}})
        try {
            const FlowRule rule(text);
            ADD_FAILURE() << text;
        } catch (const InputError &error) {
            EXPECT_NE(std::string(error.what()).find(word), std::string::npos) << error.what();
        }
}

} // namespace
} // namespace nearslice
