#include "napt/napt.hh"
#include "packets.hh"

#include <map>
#include <set>
#include <thread>

namespace nearslice {
namespace {

constexpr uint32_t public_address = 0xcb007101;
constexpr Tuple query = {0x0a000001, 5000, 0x08080808, 53};

NaptConfig napt_config(const char *ports = "1024-65535", const char *addresses = "203.0.113.1") {
    NaptConfig config;
    config.add_addresses(addresses);
    config.set_ports(ports);
    config.capacity = 4096;
    return config;
}

TEST(Napt, EveryUdpChecksumComesOutAsRfc768Says) {
    Rig<Napt> nat(napt_config());
    for (unsigned word = 0; word <= 0xffff; ++word, nat.sent.clear()) {
        const Bytes payload = {static_cast<uint8_t>(word >> 8), static_cast<uint8_t>(word)};
        const Traveller &out = nat.send(requests, TestPacket(query, payload));
        ASSERT_EQ(out.bytes, TestPacket(out.tuple(), payload).bytes) << word;
    }
}

TEST(Napt, AnEchoReplyOfZerosGetsTheOneValidChecksum) {
    Rig<Napt> nat(napt_config());
    const uint16_t identifier = nat.send(requests, icmp(1, 9, 8, 0, {})).get(24, 2);
    EXPECT_EQ(nat.send(replies, icmp(9, public_address, 0, identifier, {})).bytes,
              icmp(9, 1, 0, 0, {}).bytes);
}

TEST(Napt, ExhaustedPortsMoveToTheNextAddressThenDropThenExpire) {
    Rig<Napt> nat(napt_config("2000-2001", "203.0.113.1-203.0.113.3"));
    std::vector<Tuple> live;
    std::set<std::pair<uint32_t, uint16_t>> distinct;
    for (uint16_t port = 1; port <= 6; ++port) {
        live.push_back(nat.request({1, port, 9, 9}).tuple());
        distinct.emplace(live.back().source, live.back().source_port);
    }
    EXPECT_EQ(distinct.size(), 6U);
    EXPECT_EQ(live[0].source, live[1].source);
    for (uint16_t port = 7; port < 1000; ++port)
        ASSERT_EQ(nat.request({1, port, 9, 9}).verdict, Verdict::no_free_port);
    EXPECT_EQ(nat.request({1, 7, 9, 9, protocol_tcp}).verdict, Verdict::pass);
    for (uint16_t port = 1; port <= 6; ++port)
        EXPECT_EQ(nat.reply(live[port - 1].reply()).tuple(), (Tuple{9, 9, 1, port}));
    nat.now_ms += 301'000; // with no housekeeping
    EXPECT_EQ(nat.request({1, 7, 9, 9}).verdict, Verdict::pass);
}

TEST(Napt, OneHostCanUseEveryCoresPortsAndGivesThemBack) {
    Rig<Napt> nat(napt_config("2000-2049", "203.0.113.0/31"), 4);
    for (const uint32_t host : {1, 2}) {
        std::vector<Tuple> live;
        for (uint16_t port = 0; port < 100; ++port) {
            live.push_back(nat.request({host, port, 9, 9}).tuple());
            ASSERT_EQ(live.back().source == live.front().source, port < 50);
        }
        EXPECT_EQ(nat.request({3, 1, 9, 9}).verdict, Verdict::no_free_port);
        for (uint16_t port = 0; port < 100; ++port)
            ASSERT_EQ(nat.send(replies, TestPacket(live[port].reply()), port % 4).tuple(),
                      (Tuple{9, 9, host, port}));
        nat.wait(301);
    }
}

TEST(Napt, CoresThatBorrowAtOnceNeverHoldTheSamePort) {
    const NaptConfig config = napt_config("2000-2005");
    const Ownership ownership(config, 2);
    PortPool pool(config, ownership);
    std::array<std::atomic<int>, 6> holders{};
    const auto churn = [&](unsigned core) {
        const Endpoint inside = Endpoint::of(1, 0, protocol_udp);
        for (int round = 0; round < 5000; ++round) {
            std::vector<PortPool::Lease> leases;
            for (PortPool::Allocation port{}; pool.allocate(core, inside, port);) {
                ASSERT_EQ(++holders.at(net16(port.lease.port) - 2000), 1);
                leases.push_back(port.lease);
            }
            for (const PortPool::Lease lease : leases) {
                --holders.at(net16(lease.port) - 2000);
                pool.release(lease, protocol_udp);
            }
        }
    };
    std::thread other([&] {
        run_on_any_cpu();
        churn(1);
    });
    churn(0);
    other.join();
}

TEST(Napt, AHotSwapKeepsTheMappingsThatTheNewPoolHasOnAnyNumberOfCores) {
    Rig<Napt> old(napt_config("2000-2029", "203.0.113.1-203.0.113.2"), 2);
    std::vector<Tuple> live;
    for (uint32_t host = 0; host < 60; ++host)
        live.push_back(old.request({host, 1, 9, 9}).tuple());
    Rig<Napt> nat(napt_config("2010-2039", "203.0.113.2"), 3);
    EXPECT_EQ(nat.engine.take_flows(old.engine), 40U);

    std::set<uint16_t> new_ports;
    for (uint32_t host = 100; host < 110; ++host)
        new_ports.insert(nat.request({host, 1, 9, 9}).tuple().source_port);
    EXPECT_EQ(new_ports.size(), 10U);
    EXPECT_EQ(*new_ports.begin(), 2030);
    EXPECT_EQ(nat.request({110, 1, 9, 9}).verdict, Verdict::no_free_port);
    for (uint32_t host = 0; host < 60; ++host)
        if (live[host].source == public_address + 1 && live[host].source_port >= 2010) {
            EXPECT_EQ(nat.reply(live[host].reply()).tuple(), (Tuple{9, 9, host, 1}));
            EXPECT_EQ(nat.request({host, 1, 9, 9}).tuple(), live[host]);
        }
    nat.wait(301);
    for (uint32_t host = 200; host < 230; ++host)
        ASSERT_EQ(nat.request({host, 1, 9, 9}).verdict, Verdict::pass);
}

TEST(Napt, APairedHostIsRefusedRatherThanMoved) {
    NaptConfig config = napt_config("2000-2000", "203.0.113.0/30");
    config.paired = true;
    Rig<Napt> nat(config);
    EXPECT_EQ(nat.request({1, 1, 9, 9}).verdict, Verdict::pass);
    EXPECT_EQ(nat.request({1, 2, 9, 9}).verdict, Verdict::no_free_port);
}

TEST(Napt, AFullTableLeavesLiveFlowsAlone) {
    NaptConfig config = napt_config();
    config.capacity = 2;
    Rig<Napt> nat(config);
    const Tuple first = nat.request({1, 1, 9, 9}).tuple();
    nat.request({2, 1, 9, 9});
    EXPECT_EQ(nat.request({3, 1, 9, 9}).verdict, Verdict::table_full);
    EXPECT_EQ(nat.request({1, 1, 9, 9}).tuple(), first);
    EXPECT_EQ(nat.engine.mappings(), 2U);
}

TEST(Napt, ExpiryGoesInSmallSteps) {
    Rig<Napt> nat(napt_config());
    for (uint32_t host = 1; host <= 1000; ++host)
        nat.request({host, 1, 9, 9});
    for (size_t flows = 1000; flows > 0; flows = nat.engine.flows()) {
        nat.engine.expire(0, 400'000);
        ASSERT_LT(nat.engine.flows(), flows);
        ASSERT_GE(nat.engine.flows() + 4, flows);
    }
    EXPECT_EQ(nat.engine.mappings(), 0U);
}

TEST(Napt, PortsKeepTheirParityAndComeInNoOrder) {
    Rig<Napt> nat(napt_config());
    int rises = 0;
    for (uint16_t port = 1, last = 0; port <= 1000; ++port) {
        const uint16_t given = nat.request({1, port, 9, 9}).tuple().source_port;
        ASSERT_EQ(given % 2, port % 2);
        rises += given > std::exchange(last, given);
    }
    EXPECT_NEAR(rises, 500, 100);
}

TEST(Napt, AForwardIsOpenKeepsItsPortAndHairpins) {
    NaptConfig config = napt_config("2000-2002");
    config.set_filtering("Address and port dependent");
    config.add_forward("UDP 2001 0.0.0.2:53");
    Rig<Napt> nat(config, 3);
    nat.wait(10'000);
    EXPECT_EQ(nat.reply({9, 9, public_address, 2001}).tuple(), (Tuple{9, 9, 2, 53}));
    EXPECT_EQ(nat.request({2, 53, 9, 9}).tuple(), (Tuple{public_address, 2001, 9, 9}));

    const Traveller &turning = nat.request({3, 7, public_address, 2001});
    EXPECT_EQ(turning.verdict, Verdict::hairpin);
    const Traveller &turned = nat.send(replies, turning);
    EXPECT_EQ(turned.bytes, TestPacket(Tuple{public_address, 2000, 2, 53}).bytes);
    EXPECT_EQ(nat.request({1, 5, 9, 9}).tuple().source_port, 2002);
    EXPECT_EQ(nat.request({1, 6, 9, 9}).verdict, Verdict::no_free_port);
    const Traveller &error = nat.send(requests, icmp_error(2, turned, 8));
    EXPECT_EQ(error.verdict, Verdict::hairpin);
    EXPECT_EQ(nat.send(replies, error).bytes,
              icmp_error(public_address, TestPacket(Tuple{3, 7, public_address, 2001}), 8).bytes);
}

TEST(Napt, SynOnlyRefusesMidConnectionPackets) {
    NaptConfig strict = napt_config();
    strict.syn_only = true;
    Rig<Napt> nat(strict);
    const Tuple flow = {1, 1, 9, 9, protocol_tcp};
    EXPECT_EQ(nat.request(flow).verdict, Verdict::not_syn);
    EXPECT_EQ(nat.send(requests, with_flags(flow, tcp_syn)).verdict, Verdict::pass);
    EXPECT_EQ(nat.request(flow).verdict, Verdict::pass);
}

TEST(Napt, FragmentsOfTwoHostsKeepApartAndOrphansAreGivenUp) {
    Rig<Napt> nat(napt_config());
    std::set<uint32_t> identifications;
    for (const uint32_t host : {1, 2}) {
        const std::vector<TestPacket> pieces =
            fragments_of(TestPacket({host, 1, 9, 9}, Bytes(30)), 77);
        const Traveller &later = nat.send(requests, pieces[1]);
        EXPECT_EQ(later.verdict, Verdict::consumed);
        const uint32_t identification = nat.send(requests, pieces[0]).get(4, 2);
        EXPECT_EQ(std::tuple(later.verdict, later.get(4, 2), later.get(12, 4)),
                  std::tuple(Verdict::pass, identification, public_address));
        identifications.insert(identification);
    }
    EXPECT_EQ(identifications.size(), 2U);
    EXPECT_EQ(identifications.count(77), 1U);

    nat.sent.clear();
    for (uint16_t id = 100; id <= 100 + Fragments::max_held; ++id)
        nat.send(requests, fragments_of(TestPacket(query, Bytes(30)), id)[1]);
    EXPECT_EQ(nat.sent.back().verdict, Verdict::orphan_fragment);
    EXPECT_EQ(nat.engine.held(), Fragments::max_held);
    nat.wait(3);
    for (const Traveller &orphan : nat.sent)
        ASSERT_EQ(orphan.verdict, Verdict::orphan_fragment);
}

TEST(Napt, WhatCannotBeTranslatedIsDroppedByName) {
    Rig<Napt> nat(napt_config());
    const auto verdict_with = [&](TestPacket packet, size_t at, uint8_t value,
                                  Direction direction = requests) {
        packet.bytes[at] = value;
        return nat.send(direction, packet).verdict;
    };
    const TestPacket udp(query);
    EXPECT_EQ(verdict_with(udp, 9, 47), Verdict::unsupported_protocol);
    EXPECT_EQ(verdict_with(udp, 3, 27), Verdict::truncated);
    EXPECT_EQ(verdict_with(udp, 9, protocol_tcp), Verdict::truncated);
    EXPECT_EQ(verdict_with(udp, 0, 0x4f), Verdict::truncated);
    EXPECT_EQ(verdict_with(udp, 0, 0x41), Verdict::bad_ip_header);
    EXPECT_EQ(verdict_with(TestPacket(Tuple{1, 1, 9, 9, protocol_tcp}), 7, 1), Verdict::truncated);
    EXPECT_EQ(nat.send(requests, icmp(1, 9, 5, 0, udp.bytes)).verdict,
              Verdict::unsupported_protocol);
    EXPECT_EQ(nat.send(requests, icmp(1, 9, 0, 5, {})).verdict, Verdict::no_mapping);

    TestPacket out = nat.request(query);
    EXPECT_EQ(verdict_with(icmp_error(7, out, 8), 27, 0, replies), Verdict::pass);
    EXPECT_EQ(verdict_with(icmp_error(7, out, 8), 27, 1, replies), Verdict::bad_icmp_error);
    EXPECT_EQ(nat.send(replies, icmp_error(7, out, 7)).verdict, Verdict::truncated);
    ++out.bytes[8];
    EXPECT_EQ(nat.send(replies, icmp_error(7, out, 8)).verdict, Verdict::bad_icmp_error);
}

TEST(NaptConfig, ABadSettingNamesItsFault) {
    NaptConfig config = napt_config();
    config.add_forward("tcp 203.0.113.1:80 10.0.0.2");
    EXPECT_EQ(format_endpoint(config.forwards[0].inside), "10.0.0.2:80");
    for (const char *bad :
         {"sctp 80 10.0.0.2", "tcp 10.0.0.2", "tcp 0 10.0.0.2", "tcp 81 10.0.0.2:70000", ""})
        EXPECT_TRUE(mentions(error_of([&] { config.add_forward(bad); }), "malformed")) << bad;
    EXPECT_TRUE(mentions(error_of([&] { config.add_forward("tcp 80 10.0.0.3"); }), "repeats"));
    EXPECT_TRUE(mentions(error_of([&] { config.add_forward("tcp 9.9.9.9:1 10.0.0.3"); }),
                         "outside the pool"));
    EXPECT_TRUE(mentions(error_of([&] { config.add_addresses("1.2.3.9-1.2.3.4"); }),
                         "not a public address"));
    EXPECT_TRUE(mentions(error_of([&] { config.add_addresses("1.2.0.0/16"); }), "at most 256"));
}

} // namespace
} // namespace nearslice
