#include "balancer/balancer.hh"
#include "balancer/reply_matcher.hh"
#include "packets.hh"

#include <map>
#include <thread>

namespace nearslice {
namespace {

/// The backends are 0.0.0.101 and up.
BalancerConfig balancer_config(uint32_t backends, Policy policy = Policy::round_robin) {
    BalancerConfig config;
    for (uint32_t i = 0; i < backends; ++i)
        config.backends.push_back({101 + i});
    config.policy = policy;
    config.capacity = 20'000;
    config.takes_replies = true;
    return config;
}

/// Of the flows from clients `first` and up.
std::vector<uint32_t> backends_of(Rig<Balancer> &lb, uint32_t flows, uint32_t first = 1) {
    std::vector<uint32_t> backends;
    for (uint32_t client = first; client < first + flows; ++client)
        backends.push_back(lb.request({client, 1, 50, 80}).tuple().destination);
    return backends;
}

TEST(Balancer, AVipSelectsTheFlows) {
    BalancerConfig config = balancer_config(2);
    config.vips = {50};
    Rig<Balancer> lb(config);
    EXPECT_EQ(lb.request({1, 1, 51, 80}).verdict, Verdict::not_vip);
    EXPECT_EQ(lb.request({1, 1, 50, 80}).tuple().destination, 101U);
    EXPECT_EQ(lb.reply({102, 80, 1, 1}).verdict, Verdict::no_flow);
}

TEST(Balancer, WeightsAreSpreadThroughTheCycle) {
    BalancerConfig config = balancer_config(2, Policy::weighted);
    config.backends[0].weight = 30;
    config.backends[1].weight = 10;
    Rig<Balancer> lb(config);
    EXPECT_EQ(backends_of(lb, 8), (std::vector<uint32_t>{101, 101, 102, 101, 101, 101, 102, 101}));
}

TEST(Balancer, MaglevIsEvenAgreesAcrossInstancesAndMovesFewHashes) {
    BalancerConfig config = balancer_config(10, Policy::maglev);
    config.backends[9].weight = 3;
    Rig<Balancer> lb(config);
    const std::vector<uint32_t> all = backends_of(lb, 12'000);
    for (uint32_t backend = 101; backend <= 110; ++backend)
        EXPECT_NEAR(std::count(all.begin(), all.end(), backend), backend == 110 ? 3000 : 1000, 150);

    std::reverse(config.backends.begin(), config.backends.end());
    Rig<Balancer> twin(config);
    EXPECT_EQ(backends_of(twin, 12'000), all);

    config.backends.pop_back();
    Rig<Balancer> fewer(config);
    const std::vector<uint32_t> after = backends_of(fewer, 12'000);
    int moved = 0;
    for (size_t i = 0; i < all.size(); ++i)
        moved += all[i] != 101 && after[i] != all[i];
    EXPECT_LT(moved, 120);
}

TEST(Balancer, ChangesMoveOnlyARemovedBackendsFlows) {
    for (const Policy policy : {Policy::round_robin, Policy::weighted, Policy::maglev}) {
        Rig<Balancer> lb(balancer_config(3, policy));
        const std::vector<uint32_t> before = backends_of(lb, 300);
        lb.engine.add_backend({104});
        lb.engine.set_backend_state(101, Backend::draining);
        lb.engine.set_backend_state(102, Backend::removed);
        const std::vector<uint32_t> after = backends_of(lb, 600);
        for (size_t i = 0; i < after.size(); ++i)
            if (i < before.size() && before[i] != 102)
                ASSERT_EQ(after[i], before[i]);
            else
                ASSERT_GE(after[i], 103U);
        for (const BackendReport &report : lb.engine.backends())
            EXPECT_EQ(report.flows,
                      std::count(after.begin(), after.end(), report.backend.address.ipv4()));
    }
}

TEST(Balancer, WithNoActiveBackendOnlyOldFlowsPass) {
    Rig<Balancer> lb(balancer_config(1));
    backends_of(lb, 1);
    lb.engine.set_backend_state(101, Backend::draining);
    EXPECT_EQ(lb.request({1, 1, 50, 80}).verdict, Verdict::pass);
    EXPECT_EQ(lb.request({2, 1, 50, 80}).verdict, Verdict::no_backend);
}

TEST(Balancer, BackendsChangeForEverWhileAnotherThreadForwards) {
    Rig<Balancer> lb(balancer_config(Schedule::max_backends - 10));
    const std::vector<uint32_t> before = backends_of(lb, 50);
    std::atomic<bool> done{false};
    std::thread changer([&] {
        for (uint32_t address = 10'000; address < 10'040; ++address) {
            while (mentions(error_of([&] { lb.engine.add_backend({address}); }), "too many"))
                std::this_thread::yield(); // until the other thread has seen a removal
            lb.engine.set_backend_state(address, Backend::removed);
        }
        done = true;
    });
    for (; !done; lb.sent.clear())
        EXPECT_EQ(backends_of(lb, 50), before);
    changer.join();
}

TEST(Balancer, FlowsWhoseRepliesWouldClashAreKeptApartOrCounted) {
    Rig<Balancer> lb(balancer_config(2));
    EXPECT_EQ(lb.request({1, 1, 50, 53}).tuple().destination, 101U);
    EXPECT_EQ(lb.request({2, 1, 50, 53}).tuple().destination, 102U);
    EXPECT_EQ(lb.request({1, 1, 51, 53}).tuple().destination, 102U); // not 101, whose turn it is
    EXPECT_EQ(lb.engine.ambiguous_flows(), 0U);
    lb.request({1, 1, 52, 53});
    EXPECT_EQ(lb.engine.ambiguous_flows(), 1U);
    EXPECT_EQ(lb.reply({101, 53, 1, 1}).tuple().source, 50U);
    EXPECT_EQ(lb.reply({102, 53, 1, 1}).tuple().source, 51U);

    uint32_t backend = 0;
    for (int step = 0; step < 2; ++step) { // until the older flows have gone
        lb.wait(200);
        backend = lb.request({1, 1, 52, 53}).tuple().destination;
    }
    EXPECT_EQ(lb.reply({backend, 53, 1, 1}).tuple().source, 52U);
}

TEST(Balancer, AFlowWhoseFragmentsReachAnotherCoreKeepsItsBackend) {
    Rig<Balancer> lb(balancer_config(2), 2);
    for (uint32_t client = 1; client <= 2; ++client) {
        const TestPacket whole({client, 1, 50, 80}, Bytes(40));
        std::array order = {whole, fragments_of(whole, client)[0]};
        std::swap(order[0], order[client % 2]);
        const uint32_t backend = lb.send(requests, order[0], 0).get(16, 4);
        EXPECT_EQ(lb.send(requests, order[1], 1).get(16, 4), backend);
    }
}

constexpr uint8_t fin = 0x11;
constexpr uint8_t syn = 0x02;
constexpr uint8_t rst = 0x04;
constexpr uint8_t ack = 0x10;

/// One TCP connection through core 0. Its replies arrive on the last core.
struct Connection {
    explicit Connection(unsigned cores) : lb(balancer_config(2), cores) {
        request(syn);
        reply(syn | ack);
        request(ack);
    }

    uint32_t request(uint8_t flags) {
        return backend = lb.send(requests, with_flags({1, 1, 50, 80, 6}, flags)).get(16, 4);
    }
    void reply(uint8_t flags) {
        lb.send(replies, with_flags({backend, 80, 1, 1, 6}, flags), lb.cores - 1);
    }
    std::string table() {
        lb.wait(0);
        return lb.engine.table(lb.now_ms);
    }

    Rig<Balancer> lb;
    uint32_t backend = 0;
};

TEST(Balancer, ANewConnectionOnAClosedFiveTupleLeavesADrainedBackend) {
    const std::vector<void (*)(Connection &)> endings = {
        [](Connection &one) { one.request(fin), one.reply(fin), one.request(ack); },
        [](Connection &one) { one.reply(fin), one.request(fin), one.reply(ack); },
        [](Connection &one) { one.request(fin); }, [](Connection &one) { one.request(rst); },
        [](Connection &one) { one.reply(rst); }};
    for (const unsigned cores : {1, 2})
        for (const auto end : endings) {
            Connection connection(cores);
            connection.lb.engine.set_backend_state(101, Backend::draining);
            EXPECT_EQ(connection.request(syn), 101U) << "a stray SYN must not move a live flow";
            end(connection);
            EXPECT_EQ(connection.request(syn), 102U);
            EXPECT_EQ(connection.request(syn), 102U);
            EXPECT_EQ(connection.lb.engine.backends()[0].flows, 0U);
        }
}

TEST(Balancer, ABackendsResetStartsTheClosingTimer) {
    for (const unsigned cores : {1, 2}) {
        Connection connection(cores);
        connection.reply(rst);
        EXPECT_TRUE(mentions(connection.table(), " reset "));
        connection.lb.wait(241);
        EXPECT_EQ(connection.lb.engine.flows(), 0U);
    }
}

TEST(Balancer, AHalfClosedConnectionLastsWhileItsBackendSends) {
    for (const unsigned cores : {1, 2}) {
        Connection connection(cores);
        connection.request(fin);
        for (int hours = 0; hours < 5; ++hours) {
            connection.lb.wait(3600);
            connection.reply(ack);
            EXPECT_TRUE(mentions(connection.table(), " fin_out 0"));
        }
    }
}

TEST(Balancer, AFullTableRefusesNewFlowsUntilOldOnesExpire) {
    BalancerConfig config = balancer_config(2);
    config.capacity = 2;
    Rig<Balancer> lb(config);
    backends_of(lb, 2);
    lb.now_ms += 300'000;
    EXPECT_EQ(lb.request({3, 1, 50, 80}).verdict, Verdict::table_full);
    EXPECT_EQ(lb.request({2, 1, 50, 80}).tuple().destination, 102U);
    lb.now_ms += 1000;
    EXPECT_EQ(lb.request({3, 1, 50, 80}).tuple().destination, 101U);
    EXPECT_EQ(lb.reply({101, 80, 1, 1}).verdict, Verdict::no_flow);
}

TEST(Balancer, AVersionWithoutBackendsHasNoFlows) {
    Rig<Balancer> lb(balancer_config(2));
    EXPECT_EQ(lb.send(requests, as_ipv6(TestPacket(Tuple{1, 1, 50, 80}))).verdict,
              Verdict::no_backend);
    EXPECT_TRUE(
        mentions(error_of([&] { lb.engine.add_backend({ipv6_address(1)}); }), "IP version"));
}

/// RFC 8200, section 8.1: the checksum covers the last address of the route, not the header's.
TEST(Balancer, AChecksumThatARoutingHeaderDecidesIsLeftAlone) {
    BalancerConfig config = balancer_config(0);
    config.backends = {{ipv6_address(101)}};
    Rig<Balancer> lb(config);
    for (const uint8_t segments_left : {0, 1}) {
        const auto with_routing_header = [&](uint32_t destination, uint32_t summed) {
            TestPacket packet = as_ipv6(TestPacket(Tuple{1, 1, summed, 80}), 3);
            packet.bytes[6] = 43;
            packet.bytes[43] = segments_left;
            store(&packet.bytes[24], ipv6_address(destination));
            return packet;
        };
        EXPECT_EQ(lb.send(requests, with_routing_header(50, segments_left ? 7 : 50)).bytes,
                  with_routing_header(101, segments_left ? 7 : 101).bytes);
    }
}

TEST(Balancer, AHotSwapKeepsTheFlowsOfTheBackendsThatRemainOnAnyNumberOfCores) {
    Rig<Balancer> old(balancer_config(3), 2);
    std::vector<uint32_t> before;
    for (uint32_t client = 0; client < 60; ++client)
        before.push_back(
            old.send(requests, TestPacket(Tuple{client, 1, 50, 80}), client % 2).get(16, 4));
    BalancerConfig config = balancer_config(0);
    config.backends = {{104}, {103}, {101}};
    Rig<Balancer> lb(config, 3);
    EXPECT_EQ(lb.engine.take_flows(old.engine), 20U);
    for (uint32_t client = 0; client < 60; ++client) {
        if (before[client] == 102)
            continue;
        EXPECT_EQ(lb.reply({before[client], 80, client, 1}).tuple().source, 50U);
        EXPECT_EQ(lb.send(requests, TestPacket(Tuple{client, 1, 50, 80}), client % 3).get(16, 4),
                  before[client]);
    }
}

TEST(ReplyMatcher, KnowsRepliesByTheirPublicAddressOrTheirBackend) {
    for (const uint32_t last : {12, 14}) {
        ReplyMatcher matcher({net32(11), net32(last), net32(10)});
        matcher.add_backends("2001:db8:0:64::/63 3");
        const auto is_reply = [&](const TestPacket &packet) {
            Traveller request(TestPacket(Tuple{1, 1, 300, 1}));
            Traveller asked(packet);
            const Positions found = matcher.replies_in(burst_of({&request, &asked, &request}));
            EXPECT_EQ(found & ~position(1), 0U);
            return found != 0;
        };
        for (uint32_t address = 0; address < 200; ++address) {
            const TestPacket to(Tuple{1, 1, address, 1});
            const bool is_backend = address == 100 || address == 101;
            EXPECT_EQ(is_reply(to), address == 10 || address == 11 || address == last);
            EXPECT_FALSE(is_reply(as_ipv6(to)));
            EXPECT_EQ(is_reply(as_ipv6(TestPacket(to.tuple().reply()))), is_backend);
            EXPECT_EQ(is_reply(icmpv6_error(5, as_ipv6(to), 8)), is_backend);
        }
    }
}

} // namespace
} // namespace nearslice
