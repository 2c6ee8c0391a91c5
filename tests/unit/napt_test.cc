#include "base/random.hh"
#include "chain/napt.hh"
#include "support.hh"

#include <map>
#include <set>

namespace nearslice {
namespace {

constexpr uint32_t public_address = 0xcb007101;
constexpr Tuple request = {0x0a000001, 5000, 0x08080808, 53};

NaptConfig config(uint16_t first_port = 1024, uint16_t last_port = 65535) {
    return {net32(public_address), first_port, last_port, {}, false};
}

Drop out(Napt &napt, TestPacket &packet, uint32_t now = 1) {
    return pass(packet, [&](Burst &burst) { napt.outbound(0, burst, now); });
}

Drop out(Napt &napt, const Tuple &tuple, uint32_t now = 1) {
    TestPacket packet(tuple);
    return out(napt, packet, now);
}

Drop in(Napt &napt, const Tuple &tuple, uint32_t now = 1) {
    TestPacket packet(tuple);
    return pass(packet, [&](Burst &burst) { napt.inbound(burst, now); });
}

TEST(Napt, RandomTrafficOnThreeCoresIsTranslatedAndRestored) {
    Napt napt(config(), 3);
    Random random(2);
    std::map<Tuple, uint16_t> port_of; // by inside endpoint
    std::set<std::pair<uint8_t, uint16_t>> ports_in_use;
    for (unsigned round = 0; round < 300; ++round) {
        const unsigned core = round % 3;
        std::vector<TestPacket> sent;
        for (unsigned left = random.between(1, Burst::capacity); left > 0; --left)
            sent.emplace_back(Tuple{0x0a000000 + 3 * random.between(0, 20) + core,
                                    static_cast<uint16_t>(random.between(0, 9)),
                                    random.between(1, UINT32_MAX), 443,
                                    random.below(2) ? protocol_tcp : protocol_udp},
                              Bytes(random.below(9), random.below(256)), random.below(3));
        std::vector<TestPacket> packets = sent;
        Burst burst = burst_of(packets);
        napt.outbound(core, burst, round);

        std::vector<TestPacket> replies;
        for (size_t i = 0; i < sent.size(); ++i) {
            const Tuple before = sent[i].tuple();
            const Tuple after = packets[i].tuple();
            ASSERT_EQ(burst.verdict[i], Drop::none);
            ASSERT_TRUE(packets[i].checksums_valid());
            const auto [mapping, is_new] = port_of.try_emplace(
                {before.source, before.source_port, 0, 0, before.protocol}, after.source_port);
            ASSERT_EQ(ports_in_use.emplace(after.protocol, after.source_port).second, is_new);
            ASSERT_EQ(after, (Tuple{public_address, mapping->second, before.destination, 443,
                                    before.protocol}));
            replies.emplace_back(after.reply(), Bytes{1, 2, 3});
        }
        burst = burst_of(replies);
        napt.inbound(burst, round);
        for (size_t i = 0; i < sent.size(); ++i) {
            ASSERT_EQ(replies[i].tuple(), sent[i].tuple().reply());
            ASSERT_TRUE(replies[i].checksums_valid());
        }
    }
    EXPECT_EQ(napt.mappings(), port_of.size());
}

TEST(Napt, EveryUdpChecksumComesOutAsRfc768Says) {
    Napt napt(config(), 1);
    for (unsigned word = 0; word <= 0xffff; ++word) {
        const Bytes payload = {static_cast<uint8_t>(word >> 8), static_cast<uint8_t>(word)};
        TestPacket packet(request, payload);
        out(napt, packet);
        ASSERT_EQ(packet.bytes, TestPacket(packet.tuple(), payload).bytes) << word;
    }
    TestPacket without(request);
    without.put(without.checksum_at(), 2, 0);
    out(napt, without);
    EXPECT_EQ(without.get(without.checksum_at(), 2), 0U);
}

TEST(Napt, RunningOutOfPortsLeavesLiveFlowsAlone) {
    Napt napt(config(2000, 2001), 1);
    EXPECT_EQ(out(napt, {1, 1, 9, 9}), Drop::none);
    EXPECT_EQ(out(napt, {2, 1, 9, 9}), Drop::none);
    EXPECT_EQ(out(napt, {3, 1, 9, 9}), Drop::no_free_port);
    EXPECT_EQ(out(napt, {3, 1, 9, 9, protocol_tcp}), Drop::none);
    EXPECT_EQ(out(napt, {1, 1, 8, 8}), Drop::none);
}

TEST(Napt, IdleMappingsExpireAndFreeTheirPorts) {
    Napt napt(config(2000, 2000), 1);
    const Tuple reply = {9, 9, public_address, 2000};
    out(napt, {1, 1, 9, 9}, 0);
    out(napt, {1, 1, 9, 9}, 100);
    EXPECT_EQ(in(napt, reply, 400), Drop::none);
    EXPECT_EQ(out(napt, {2, 1, 9, 9}, 400), Drop::no_free_port);
    EXPECT_EQ(in(napt, reply, 401), Drop::no_mapping);
    EXPECT_EQ(out(napt, {2, 1, 9, 9}, 401), Drop::none);
    EXPECT_EQ(napt.mappings(), 1U);
}

TEST(Napt, ChurnFarBeyondThePortRangeDropsNothing) {
    Napt napt(config(1024, 2047), 1);
    for (uint32_t flow = 1; flow < 20000; ++flow) // 600 are live at any time
        ASSERT_EQ(out(napt, {flow, 1, 9, 9}, flow / 2), Drop::none) << flow;
}

TEST(Napt, StrayRepliesAreRefused) {
    Napt napt(config(2000, 2001), 1);
    out(napt, request);
    EXPECT_EQ(in(napt, {9, 9, public_address, 2001}), Drop::no_mapping);
    EXPECT_EQ(in(napt, {9, 9, public_address, 2000, protocol_tcp}), Drop::no_mapping);
    EXPECT_EQ(in(napt, {9, 9, public_address + 1, 2000}), Drop::no_mapping);
}

TEST(Napt, SynOnlyRefusesMidConnectionPackets) {
    NaptConfig strict = config();
    strict.syn_only = true;
    Napt napt(strict, 1);
    const Tuple flow = {1, 1, 9, 9, protocol_tcp};
    EXPECT_EQ(out(napt, flow), Drop::not_syn);
    TestPacket syn(flow);
    syn.bytes[33] = tcp_syn;
    EXPECT_EQ(out(napt, syn), Drop::none);
    EXPECT_EQ(out(napt, flow), Drop::none);
}

TEST(Napt, PacketsWithoutPortsAreDroppedByName) {
    Napt napt(config(), 1);
    const auto verdict_with = [&](size_t at, uint8_t value) {
        TestPacket packet(request);
        packet.bytes[at] = value;
        return out(napt, packet);
    };
    EXPECT_EQ(verdict_with(9, protocol_icmp), Drop::not_tcp_udp);
    EXPECT_EQ(verdict_with(6, 0x20), Drop::fragment);
    EXPECT_EQ(verdict_with(7, 1), Drop::fragment);
    EXPECT_EQ(verdict_with(6, 0x40), Drop::none); // don't fragment
    EXPECT_EQ(verdict_with(3, 27), Drop::truncated);
    EXPECT_EQ(verdict_with(9, protocol_tcp), Drop::truncated);
    EXPECT_EQ(verdict_with(0, 0x4f), Drop::truncated);
    EXPECT_EQ(verdict_with(0, 0x41), Drop::bad_ip_header);
}

} // namespace
} // namespace nearslice
