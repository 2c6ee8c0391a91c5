#include "base/statistics.hh"
#include "flow/handover.hh"
#include "napt/steering.hh"
#include "packets.hh"

#include <list>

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
        return best ? best->queue : -1;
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
        FakeNic::rules.clear();
        ASSERT_EQ(steer(nat.engine, port, {FakeNic::create, FakeNic::destroy}), "");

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
    FakeNic::rules.clear();
    FakeNic::masks_ports = false;
    EXPECT_EQ(
        steer(nat.engine, {4, {{0, 0}, {1, 1}}, {true, true}}, {FakeNic::create, FakeNic::destroy}),
        "port 4 refused the inbound rules (no port masks)");
    FakeNic::masks_ports = true;
    EXPECT_EQ(FakeNic::rules.size(), 2U);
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
