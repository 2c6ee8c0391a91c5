#include "base/statistics.hh"
#include "flow/handover.hh"
#include "napt/steering.hh"
#include "packets.hh"

#include <list>
#include <rte_thash.h>
#include <set>

namespace nearslice {
namespace {

/// A device that matches its rules against a packet's bytes, as rte_flow's guide describes.
struct FakeNic {
    struct Rule {
        uint32_t priority;
        uint16_t queue;
        Bytes value = Bytes(28);
        Bytes mask = Bytes(28);
    };

    static inline std::list<Rule> rules;
    static inline bool masks_ports = true;
    static inline std::string driver;
    static inline Rss rss;

    /// Makes it a new device, with an RSS table of `entries`.
    static DeviceApi plug_in(const char *name, size_t entries = 0) {
        rules.clear();
        driver = name;
        rss = {std::vector<uint8_t>(52), std::vector<uint16_t>(entries)};
        return {create, destroy, [](uint16_t) { return driver; }, [](uint16_t) { return rss; },
                [](uint16_t, const Rss &written) { return rss = written, 0; }};
    }

    /// `input` is the addresses and then the ports, in host order.
    static int queue_by_rss(std::vector<uint32_t> input) {
        return rss
            .queues[rte_softrss(input.data(), input.size(), rss.key.data()) % rss.queues.size()];
    }

    static rte_flow *create(uint16_t, const rte_flow_attr *attributes, const rte_flow_item *item,
                            const rte_flow_action *actions, rte_flow_error *error) {
        EXPECT_TRUE(attributes->ingress && actions[0].type == RTE_FLOW_ACTION_TYPE_QUEUE &&
                    actions[1].type == RTE_FLOW_ACTION_TYPE_END);
        Rule rule{attributes->priority,
                  static_cast<const rte_flow_action_queue *>(actions->conf)->index};
        for (; item->type != RTE_FLOW_ITEM_TYPE_END; ++item) {
            const bool ip = item->type == RTE_FLOW_ITEM_TYPE_IPV4;
            if (item->type == RTE_FLOW_ITEM_TYPE_ETH)
                continue;
            std::memcpy(&rule.value[ip ? 0 : 20], item->spec, ip ? 20 : 8);
            std::memcpy(&rule.mask[ip ? 0 : 20], item->mask, ip ? 20 : 8);
            if (ip)
                continue;
            rule.value[9] = item->type == RTE_FLOW_ITEM_TYPE_TCP ? 6 : 17;
            rule.mask[9] = 255;
            if (!masks_ports && rule.mask[23] != 255) {
                error->message = "no port masks";
                return nullptr;
            }
        }
        return reinterpret_cast<rte_flow *>(&rules.emplace_back(rule));
    }

    static int destroy(uint16_t, rte_flow *flow, rte_flow_error *) {
        rules.remove_if([&](const Rule &rule) { return &rule == reinterpret_cast<Rule *>(flow); });
        return 0;
    }

    static int queue_of(const TestPacket &packet) {
        const Rule *best = nullptr;
        for (const Rule &rule : rules) {
            bool matches = true;
            for (size_t at = 0; at < rule.mask.size() && matches; ++at)
                matches = !((packet.bytes[at] ^ rule.value[at]) & rule.mask[at]);
            if (matches && (!best || rule.priority < best->priority))
                best = &rule;
        }
        const auto word = [&](size_t at) { return net32(load<uint32_t>(&packet.bytes[at])); };
        return best                 ? best->queue
               : rss.queues.empty() ? -1
                                    : queue_by_rss({word(12), word(16), word(20)});
    }
};

NaptConfig pool_config() {
    NaptConfig config;
    config.add_addresses("203.0.113.1-203.0.113.4");
    config.capacity = 1000;
    return config;
}

TEST(Steering, NoPacketNeedsHandingOverAtAnyCoreCount) {
    Random random(1);
    for (const unsigned cores : {2, 3, 4, 7}) {
        Rig<Napt> nat(pool_config(), cores);
        SteeredPort port{0, {}, {true, true}};
        for (unsigned core = 0; core < cores; ++core)
            port.queue_by_core[core] = 10 + core;
        ASSERT_EQ(steer(nat.engine, {port}, FakeNic::plug_in("mlx5_pci")).text(), "by the device");

        for (int flow = 0; flow < 200; ++flow) {
            const Tuple request = {random.between(1, 1 << 20), 5, 9, 9,
                                   flow % 2 ? protocol_tcp : protocol_udp};
            TestPacket packet(request);
            for (const Direction direction : {requests, replies}) {
                const int core = FakeNic::queue_of(packet) - 10;
                ASSERT_GE(core, 0);
                ASSERT_EQ(
                    pass(packet,
                         [&](Burst &burst) { nat.engine.process(core, direction, burst, 0); }),
                    Verdict::pass);
                packet = TestPacket(packet.tuple().reply());
            }
            ASSERT_EQ(packet.tuple(), request);
        }
    }
}

TEST(Steering, ADeviceThatCannotMatchPortRangesKeepsOnlyTheOutboundRules) {
    Rig<Napt> nat(pool_config(), 2);
    FakeNic::masks_ports = false;
    EXPECT_EQ(
        steer(nat.engine, {{4, {{0, 0}, {1, 1}}, {true, true}}}, FakeNic::plug_in("net_other", 128))
            .text(),
        "requests by the device, replies by handover: port 4 refused the inbound rules (no port "
        "masks)");
    FakeNic::masks_ports = true;
    EXPECT_EQ(FakeNic::rules.size(), 2U);
}

TEST(Steering, AnI40eGetsNoRulesAndItsRssDoesTheirWork) {
    Random random(2);
    for (const auto &[cores, entries] : {std::pair{2U, 128}, {3U, 128}, {7U, 512}, {8U, 2048}}) {
        const Ownership ownership(pool_config(), cores);
        Rig<Napt> nat(pool_config(), cores);
        for (const Direction direction : {requests, replies}) {
            SteeredPort port{0, {}, {direction == requests, direction == replies}};
            for (unsigned core = 0; core < cores; ++core)
                port.queue_by_core[core] = 10 + core;
            EXPECT_FALSE(
                steer(nat.engine, {port}, FakeNic::plug_in("net_i40e", entries)).hands_over());
            EXPECT_TRUE(FakeNic::rules.empty());

            int astray = 0;
            std::set<int> queues_of_ipv6;
            for (int flow = 0; flow < 2000; ++flow) {
                const auto any = [&] { return static_cast<uint32_t>(random.below(1ULL << 32)); };
                const uint32_t source = any();
                const uint32_t ports = any() | 1024;
                const unsigned owner = direction == requests ? ownership.of_host(net32(source))
                                                             : ownership.of_port(ports & 0xffff);
                astray +=
                    FakeNic::queue_by_rss({source, any(), ports}) != 10 + static_cast<int>(owner);
                queues_of_ipv6.insert(
                    FakeNic::queue_by_rss({0x20010db8, 0, 0, 1, 0x20010db8, 0, 0, 2, ports}));
            }
            // One entry of the table has the ports on both sides of each boundary between cores.
            EXPECT_LE(astray, direction == requests ? 0 : 2000 * cores / entries);
            EXPECT_EQ(queues_of_ipv6.size(), cores);
        }
    }
}

TEST(Handover, KeepsOrderWakesASleeperOnceAndCountsOverflow) {
    int wakes = 0;
    Handover handover(3, [&](unsigned core) { wakes += core == 2; });
    std::vector<char> packets(20 * Burst::capacity);
    int overflowed = 0;
    for (size_t next = 0; next < packets.size();) {
        Burst burst;
        for (; burst.size < Burst::capacity; ++next) {
            burst.owner[burst.size] = 2;
            burst.add(&packets[next], nullptr, 0);
            burst.set_verdict(burst.size - 1, Verdict::handover);
        }
        handover.send(replies, burst);
        overflowed +=
            std::count(burst.verdict.begin(), burst.verdict.end(), Verdict::handover_full);
    }
    EXPECT_EQ(wakes, 1);
    EXPECT_EQ(handover.queued() + overflowed, packets.size());
    EXPECT_TRUE(handover.keep_polling(2, false));

    Burst::Column<void *> handles;
    char *expected = packets.data();
    while (const unsigned count = handover.receive(2, replies, handles))
        for (unsigned i = 0; i < count; ++i)
            ASSERT_EQ(handles[i], expected++);
    EXPECT_EQ(expected + overflowed, packets.data() + packets.size());
}

} // namespace
} // namespace nearslice
