#include "base/statistics.hh"
#include "loadgen/meter.hh"
#include "loadgen/replayer.hh"
#include "packets.hh"
#include "traces.hh"

#include <map>
#include <set>

namespace nearslice {
namespace {

constexpr uint8_t syn_flag = 0x02;
constexpr uint8_t ack_flag = 0x10;
constexpr Tuple web_flow = {0x0a000001, 40000, 0xc0000201, 8080, protocol_tcp};
constexpr Tuple other_web_flow = {0x0a000002, 40000, 0xc0000201, 8080, protocol_tcp};

/// Its payload starts with `number`, which the stamp leaves alone.
Bytes numbered(uint16_t number, const Tuple &tuple, uint8_t flags = ack_flag, size_t bytes = 24) {
    Bytes payload(bytes, 1);
    payload[0] = number >> 8;
    payload[1] = number & 255;
    return with_flags(tuple, flags, payload).frame();
}

/// A NAT and a balancer in one, which gives every SYN a new port and the next backend.
struct ModelGateway {
    static constexpr uint32_t public_address = 0xcb007101;

    /// Returns nothing for a reply that is of no flow.
    std::optional<TestPacket> translate(const TestPacket &packet) {
        const Tuple tuple = packet.tuple();
        const uint8_t flags = packet.bytes[33];
        const Bytes payload(packet.bytes.begin() + 40, packet.bytes.end());
        if (tuple.destination == public_address) {
            const auto known = inward.find(tuple);
            return known == inward.end() ? std::nullopt
                                         : std::optional(with_flags(known->second, flags, payload));
        }
        if (flags == syn_flag || !outward.count(tuple)) {
            inward.erase(outward[tuple].reply());
            ++opened;
            outward[tuple] = {public_address, opened, 0xc6336401U + opened % 3, 80, protocol_tcp};
            inward[outward[tuple].reply()] = tuple.reply();
        }
        return with_flags(outward[tuple], flags, payload);
    }

    std::map<Tuple, Tuple> outward;
    std::map<Tuple, Tuple> inward;
    uint16_t opened = 0;
};

struct Conversation {
    struct Passage {
        uint64_t time_ns;
        unsigned number;
        Tuple inside; ///< as the client sees it
        bool is_reply;
    };

    std::vector<Passage> passages;
    ReplayCounts sent;
    Measurements found;

    std::vector<std::pair<unsigned, uint64_t>> numbers_and_times() const {
        std::vector<std::pair<unsigned, uint64_t>> pairs;
        for (const Passage &one : passages)
            pairs.emplace_back(one.number, one.time_ns);
        return pairs;
    }
};

/// Replays through the gateway, which takes 10 µs over a request and 4 µs over a reply, and loses
/// the packets whose numbers are `lost`. The clock moves in steps of 1 µs.
Conversation converse(const Capture &capture, ReplayPlan plan,
                      const std::set<unsigned> &lost = {}) {
    plan.two_way = true;
    Loaded loaded(capture, plan);
    EXPECT_EQ(loaded.trace->streams(), plan.memory_bytes != 0);
    Meter meter;
    std::deque<Replayer> shards;
    for (unsigned shard = 0; shard < plan.shards; ++shard)
        meter.report_to(shards.emplace_back(*loaded.trace, shard).returns());

    Conversation result;
    ModelGateway gateway;
    std::multimap<uint64_t, Bytes> in_flight;
    const auto carry = [&](uint64_t time_ns, const TestPacket &packet) {
        const std::optional<TestPacket> out = gateway.translate(packet);
        ASSERT_TRUE(out && packet.checksums_valid());
        const bool is_reply = packet.tuple().destination == ModelGateway::public_address;
        const unsigned number = packet.get(40, 2);
        result.passages.push_back({time_ns, number, (is_reply ? *out : packet).tuple(), is_reply});
        if (!lost.count(number))
            in_flight.emplace(time_ns + (is_reply ? 4000 : 10'000), out->frame());
    };
    const auto done = [](const Replayer &shard) { return shard.done(); };
    for (uint64_t time_ns = 0;
         !in_flight.empty() || !std::all_of(shards.begin(), shards.end(), done); time_ns += 1000) {
        while (auto back = in_flight.extract(time_ns)) {
            const Meter::Frame frame = {back.mapped().data(),
                                        static_cast<unsigned>(back.mapped().size())};
            meter.receive(0, &frame, 1, start_ns + time_ns);
        }
        for (Replayer &shard : shards) {
            std::deque<Bytes> burst;
            if (shard.write(start_ns + time_ns, 32,
                            [&](unsigned bytes) { return burst.emplace_back(bytes).data(); }))
                shard.stamp(start_ns + time_ns);
            for (const Bytes &frame : burst)
                carry(time_ns, packet_in(frame));
        }
    }
    for (const Replayer &shard : shards)
        result.sent += shard.counts();
    result.found = meter.measurements(result.sent);
    return result;
}

using Departures = std::vector<std::pair<unsigned, uint64_t>>;

TEST(Dialogue, AnEarlyReplyWaitsForItsRequestAndHoldsUpOnlyItsOwnConnection) {
    const Conversation talk = converse(
        {{numbered(1, web_flow, syn_flag), numbered(2, web_flow.reply(), syn_flag | ack_flag),
          numbered(3, web_flow), numbered(4, other_web_flow), numbered(5, web_flow.reply())}},
        {parse_rate("250kpps")});
    EXPECT_EQ(talk.numbers_and_times(),
              (Departures{{1, 0}, {2, 10'000}, {3, 10'000}, {4, 12'000}, {5, 16'000}}));
    EXPECT_EQ(summary(talk.sent.two_way.value_or(TwoWayCounts{})).dump(),
              summary(TwoWayCounts{2, 1, 0, 1, 0, 6000}).dump());

    const auto &[requests_ns, replies_ns] = talk.found.latency_by_leg_ns;
    EXPECT_EQ(std::tuple(requests_ns.count(), requests_ns.mean()), std::tuple(3U, 10'000.0));
    EXPECT_EQ(std::tuple(replies_ns.count(), replies_ns.mean()), std::tuple(2U, 4000.0));
    EXPECT_EQ(talk.found.scheduled_latency_ns.mean(), (3 * 10'000 + 2 * 4000 + 6000 + 2000) / 5.0);
}

TEST(Dialogue, RepliesToALostRequestAreSkippedUntilAnotherComesBack) {
    ReplayPlan plan = {parse_rate("1x")};
    plan.max_hold_ns = 50'000;
    const Conversation talk = converse(
        {{numbered(1, web_flow, syn_flag), numbered(2, web_flow.reply()), numbered(3, web_flow),
          numbered(4, web_flow.reply()), numbered(5, web_flow.reply())},
         {0, 1000, 2000, 3000, 90'000}},
        plan, {1});
    EXPECT_EQ(talk.numbers_and_times(), (Departures{{1, 0}, {3, 51'000}, {5, 90'000}}));
    EXPECT_EQ(summary(talk.sent.two_way.value_or(TwoWayCounts{})).dump(),
              summary(TwoWayCounts{1, 2, 2, 1, 0, 50'000}).dump());
    EXPECT_EQ(talk.found.lost, 1U);
}

TEST(Dialogue, TheClientIsInsideOrElseWhoeverOpensTheFlow) {
    const auto client_of = [](const Bytes &only, const char *inside = "") {
        ReplayPlan plan;
        plan.inside = Networks(inside);
        const Conversation talk = converse({{only}}, plan);
        EXPECT_EQ(talk.found.timed, 1U);
        EXPECT_EQ(talk.found.warm_up, talk.passages.back().is_reply); // the made-up request
        return talk.passages.at(0).inside.source;
    };
    const uint32_t first = web_flow.source;
    const uint32_t second = web_flow.destination;
    const Tuple from_low_port = {first, 443, second, 40000, protocol_tcp};
    EXPECT_EQ(client_of(numbered(1, web_flow)), first);
    EXPECT_EQ(client_of(numbered(1, web_flow, syn_flag | ack_flag)), second);
    EXPECT_EQ(client_of(numbered(1, from_low_port)), second);
    EXPECT_EQ(client_of(numbered(1, from_low_port, syn_flag)), first);
    EXPECT_EQ(client_of(numbered(1, web_flow, syn_flag), "2001:db8::/32, 192.0.2.0/31"), second);
    EXPECT_EQ(client_of(numbered(1, web_flow, syn_flag), "192.0.2.2/31"), first);
    EXPECT_EQ(client_of(numbered(1, web_flow, syn_flag | ack_flag), "0.0.0.0/0"), second);
    EXPECT_TRUE(mentions(error_of([] { Networks("10.0.0.0/33"); }), "is not a prefix"));
}

/// Each client has one connection, and half of them start with a SYN.
Capture talk_of_clients(unsigned packets, size_t payload_bytes) {
    Random random(17);
    Capture capture;
    std::set<uint32_t> started;
    for (unsigned number = 0; number < packets; ++number) {
        const Tuple flow = {random.between(1, 30), 5000, 99, 443, protocol_tcp};
        const bool is_first = started.insert(flow.source).second;
        capture.frames.push_back(numbered(number, is_first || random.below(2) ? flow : flow.reply(),
                                          is_first && flow.source % 2 ? syn_flag : ack_flag,
                                          payload_bytes));
    }
    return capture;
}

void expect_every_connection_in_order(const Capture &capture, const ReplayPlan &plan) {
    using Packets = std::vector<std::pair<unsigned, bool>>;
    std::map<uint32_t, Packets> captured;
    for (const Bytes &frame : capture.frames) {
        const Tuple tuple = packet_in(frame).tuple();
        captured[std::min(tuple.source, tuple.destination)].emplace_back(
            packet_in(frame).get(40, 2), tuple.source == 99);
    }
    const Conversation talk = converse(capture, plan);
    std::map<Tuple, Packets> replayed;
    for (const Conversation::Passage &one : talk.passages)
        replayed[one.is_reply ? one.inside.reply() : one.inside].emplace_back(one.number,
                                                                              one.is_reply);
    EXPECT_EQ(replayed.size(), captured.size() * (plan.fresh_flows ? plan.loops : 1));
    for (const auto &[flow, packets] : replayed) {
        Packets expected;
        for (unsigned pass = 0; pass < (plan.fresh_flows ? 1 : plan.loops); ++pass)
            expected.insert(expected.end(), captured[flow.source].begin(),
                            captured[flow.source].end());
        ASSERT_TRUE(packets == expected) << "client " << flow.source;
    }
    EXPECT_EQ(talk.found.timed, plan.loops * capture.frames.size());
    EXPECT_EQ(talk.found.lost + talk.found.duplicated, 0U);
    EXPECT_GT(talk.sent.two_way.value_or(TwoWayCounts{}).replies_held, 0U);
}

TEST(Dialogue, EveryReplyReachesItsClientInOrderOverLoopsFreshFlowsAndCores) {
    const Capture capture = talk_of_clients(200, 24);
    for (const char *rate : {"3Mpps", "max"})
        for (const bool fresh : {false, true})
            for (const unsigned shards : {1, 3})
                expect_every_connection_in_order(capture,
                                                 {parse_rate(rate), 5, 0, 0, fresh, 1, shards});
}

TEST(Dialogue, AStreamedTraceKeepsTheFramesThatAreHeld) {
    ReplayPlan plan = {parse_rate("max"), 2};
    plan.memory_bytes = ReplayTrace::min_bytes;
    expect_every_connection_in_order(talk_of_clients(3500, 1900), plan);
}

TEST(Dialogue, FlatOutItWaitsForTheChainRatherThanSkipReplies) {
    ReplayPlan plan = {parse_rate("max"), 10'000};
    plan.max_hold_ns = 30'000'000;
    const Conversation talk =
        converse({{numbered(1, web_flow, syn_flag), numbered(2, web_flow.reply())}}, plan);
    EXPECT_EQ(talk.found.latency_by_leg_ns[1].count(), 10'000U);
}

TEST(Dialogue, RequestsOfTheWarmUpTeachToo) {
    const Conversation talk =
        converse({{numbered(1, web_flow, syn_flag), numbered(2, web_flow.reply())}},
                 {parse_rate("1Mpps"), 1, 0, 3000});
    EXPECT_EQ(talk.passages.size(), 5U);
    EXPECT_EQ(talk.found.warm_up, 3U);
    EXPECT_EQ(talk.found.timed, 2U);
}

} // namespace
} // namespace nearslice
