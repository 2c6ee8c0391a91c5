#include "base/random.hh"
#include "chain/balancer.hh"
#include "support.hh"

#include <map>

namespace nearslice {
namespace {

/// The backends are 0.0.0.101 and up.
BalancerConfig config(uint32_t backends, uint32_t capacity = 4096) {
    BalancerConfig config;
    for (uint32_t i = 0; i < backends; ++i)
        config.backends.push_back(net32(101 + i));
    config.flows_per_core = capacity;
    config.takes_replies = true;
    return config;
}

/// The backend, or 0 if the packet was dropped for `reason`.
uint32_t backend_of(Balancer &balancer, const Tuple &tuple, uint32_t now = 1,
                    Drop reason = Drop::none) {
    TestPacket packet(tuple);
    EXPECT_EQ(pass(packet, [&](Burst &burst) { balancer.forward(0, burst, now); }), reason);
    return reason == Drop::none ? packet.tuple().destination : 0;
}

/// The restored source, or 0 if there is no such flow.
uint32_t source_of(Balancer &balancer, const Tuple &tuple) {
    TestPacket packet(tuple);
    const Drop verdict = pass(packet, [&](Burst &burst) { balancer.reverse(0, burst); });
    return verdict == Drop::no_flow ? 0 : packet.tuple().source;
}

TEST(Balancer, FlowsTakeTurnsAndRepliesAreRestoredOnAnyCore) {
    Balancer balancer(config(3), 3);
    Random random(3);
    std::map<Tuple, uint32_t> model;
    for (unsigned round = 0; round < 200; ++round) {
        std::vector<TestPacket> sent;
        for (unsigned left = random.between(1, Burst::capacity); left > 0; --left) {
            const uint32_t client = random.between(1, 400);
            sent.emplace_back(Tuple{client, 7, 1000 + client % 5, 80,
                                    random.below(2) ? protocol_tcp : protocol_udp},
                              Bytes(random.below(9), random.below(256)), random.below(3));
        }
        std::vector<TestPacket> packets = sent;
        Burst burst = burst_of(packets);
        balancer.forward(0, burst, round);

        std::vector<TestPacket> replies;
        for (size_t i = 0; i < sent.size(); ++i) {
            Tuple expected = sent[i].tuple();
            expected.destination =
                model.try_emplace(expected, 101 + model.size() % 3).first->second;
            ASSERT_EQ(packets[i].tuple(), expected);
            ASSERT_TRUE(packets[i].checksums_valid());
            replies.emplace_back(expected.reply(), Bytes{9});
        }
        burst = burst_of(replies);
        balancer.reverse(round % 3, burst);
        for (size_t i = 0; i < sent.size(); ++i) {
            ASSERT_EQ(replies[i].tuple(), sent[i].tuple().reply());
            ASSERT_TRUE(replies[i].checksums_valid());
        }
    }
    EXPECT_EQ(balancer.counts().flows, model.size());
}

TEST(Balancer, AVipSelectsTheFlows) {
    BalancerConfig with_vip = config(2);
    with_vip.vip = net32(50);
    Balancer balancer(with_vip, 1);
    backend_of(balancer, {1, 1, 51, 80}, 1, Drop::not_vip);
    EXPECT_EQ(backend_of(balancer, {1, 1, 50, 80}), 101U);
}

TEST(Balancer, FlowsWhoseRepliesWouldClashAreKeptApartOrCounted) {
    Balancer balancer(config(2), 1);
    EXPECT_EQ(backend_of(balancer, {1, 1, 50, 53}), 101U);
    EXPECT_EQ(backend_of(balancer, {2, 1, 50, 53}), 102U);
    EXPECT_EQ(backend_of(balancer, {1, 1, 51, 53}), 102U); // not 101, whose turn it is
    EXPECT_EQ(balancer.counts().ambiguous_flows, 0U);
    backend_of(balancer, {1, 1, 52, 53});
    EXPECT_EQ(balancer.counts().ambiguous_flows, 1U);
    EXPECT_EQ(source_of(balancer, {101, 53, 1, 1}), 50U);
    EXPECT_EQ(source_of(balancer, {102, 53, 1, 1}), 51U);
}

TEST(Balancer, AFullTableRefusesNewFlowsUntilOldOnesExpire) {
    Balancer balancer(config(2, 2), 1);
    backend_of(balancer, {1, 1, 50, 80}, 0);
    backend_of(balancer, {2, 1, 50, 80}, 0);
    backend_of(balancer, {3, 1, 50, 80}, 300, Drop::table_full);
    EXPECT_EQ(backend_of(balancer, {2, 1, 50, 80}, 300), 102U);
    EXPECT_EQ(backend_of(balancer, {3, 1, 50, 80}, 301), 101U);
    EXPECT_EQ(source_of(balancer, {101, 80, 1, 1}), 0U);
    EXPECT_EQ(source_of(balancer, {102, 80, 2, 1}), 50U);
}

} // namespace
} // namespace nearslice
