#include "base/statistics.hh"
#include "loadgen/forecast.hh"
#include "loadgen/meter.hh"
#include "loadgen/replayer.hh"
#include "traces.hh"

#include <map>
#include <numeric>
#include <set>

namespace nearslice {
namespace {

constexpr Tuple udp_flow = {1, 2, 3, 4};

Bytes frame_of(unsigned bytes, const Tuple &flow = udp_flow) {
    return TestPacket(flow, Bytes(bytes - 42)).frame();
}

struct Sent {
    uint64_t time_ns; ///< from the start
    Bytes frame;
    unsigned shard;
};

struct Replayed {
    std::vector<Sent> sent;
    ReplayCounts counts;
    TraceTotals totals;
};

/// Against a clock that moves in steps of `tick_ns`, whenever no share has anything to send.
Replayed replay(const Capture &capture, const ReplayPlan &plan, uint64_t tick_ns = 1) {
    Loaded loaded(capture, plan);
    std::deque<Replayer> shards;
    for (unsigned shard = 0; shard < plan.shards; ++shard)
        shards.emplace_back(*loaded.trace, shard);
    Replayed replayed;
    std::vector<Sent> &sent = replayed.sent;
    const auto done = [](const Replayer &shard) { return shard.done(); };
    for (uint64_t time_ns = 0; !std::all_of(shards.begin(), shards.end(), done); time_ns += tick_ns)
        for (unsigned shard = 0; shard < plan.shards; ++shard)
            while (shards[shard].write(start_ns + time_ns, 32, [&](unsigned bytes) {
                sent.push_back({time_ns, Bytes(std::max(bytes, 64U), 0xee), shard});
                sent.back().frame.resize(bytes);
                return sent.back().frame.data();
            }))
                shards[shard].stamp(start_ns + time_ns);
    for (const Replayer &shard : shards)
        replayed.counts += shard.counts();
    replayed.totals = loaded.trace->totals();
    return replayed;
}

std::vector<uint64_t> times_of(const Capture &capture, const ReplayPlan &plan,
                               uint64_t tick_ns = 1) {
    std::vector<uint64_t> times;
    for (const Sent &one : replay(capture, plan, tick_ns).sent)
        times.push_back(one.time_ns);
    return times;
}

Measurements measure(const Replayed &replayed, uint64_t delay_ns) {
    Meter meter;
    for (const Sent &one : replayed.sent) {
        const Meter::Frame frame = {one.frame.data(), static_cast<unsigned>(one.frame.size())};
        meter.receive(0, &frame, 1, start_ns + one.time_ns + delay_ns);
    }
    return meter.measurements(replayed.counts);
}

Capture many_flows(unsigned packets, unsigned bytes = 0) {
    Random random(15);
    Capture capture;
    for (uint64_t i = 0; i < packets; ++i) {
        const Tuple flow = {random.between(1, 40), 5000, 99, 80};
        capture.frames.push_back(
            frame_of(bytes ? bytes : random.between(60, 300), i % 3 ? flow : flow.reply()));
        capture.times_ns.push_back(50 * i + random.below(50));
    }
    return capture;
}

TEST(Rate, IsReadAsPeopleTypeIt) {
    EXPECT_EQ(parse_rate("200kpps").value, 2e5);
    EXPECT_EQ(parse_rate(" 1.5 MPPS").value, 1.5e6);
    EXPECT_EQ(parse_rate("40 Gbit/s").value, 4e10);
    EXPECT_EQ(parse_rate("10Gbps").unit, Rate::Unit::bits_per_second);
    EXPECT_EQ(parse_rate("0.5x").unit, Rate::Unit::times_capture);
    EXPECT_EQ(parse_rate("10 Gbit/s (L1)").unit, Rate::Unit::line_bits_per_second);
    EXPECT_EQ(parse_rate("10gbps-l2").unit, Rate::Unit::bits_per_second);
    EXPECT_TRUE(parse_rate("poisson:1Mpps").poisson && parse_rate("1Gbps L1 Poisson").poisson);
    EXPECT_EQ(parse_rate("Max").unit, Rate::Unit::flat_out);
    for (const char *bad : {"", "200", "0pps", "-1kpps", "fast", "nanpps", "infx", "1,5kpps",
                            "1GBps", "1GB/s", "2x poisson", "1Mpps L1"})
        EXPECT_THROW(parse_rate(bad), InputError) << bad;
}

TEST(Replayer, FollowsEachKindOfScheduleAcrossPasses) {
    const Capture trace = {{frame_of(100), frame_of(200), frame_of(100)}, {50, 250, 850}};
    using Times = std::vector<uint64_t>;
    EXPECT_EQ(times_of(trace, {parse_rate("3Mpps"), 2}), (Times{0, 333, 667, 1000, 1333, 1667}));
    EXPECT_EQ(times_of(trace, {parse_rate("8Gbps"), 2}), (Times{0, 100, 300, 400, 500, 700}));
    EXPECT_EQ(times_of(trace, {parse_rate("8Gbps L1"), 2}), (Times{0, 124, 348, 472, 596, 820}));
    EXPECT_EQ(times_of(trace, {parse_rate("2x"), 2}), (Times{0, 100, 400, 600, 700, 1000}));
    EXPECT_EQ(times_of(trace, {parse_rate("max"), 1}), (Times{0, 0, 0}));
    EXPECT_EQ(times_of(trace, {parse_rate("1Mpps"), 0, 4000}), (Times{0, 1000, 2000, 3000}));
}

TEST(Replayer, ToleratesTimeThatStepsBackOrJumps) {
    const Capture trace = {std::vector(4, frame_of(60)),
                           {5'000'000, 1'000'000, 3'000'000, 900'000'000'000'000}};
    EXPECT_EQ(times_of(trace, {parse_rate("1x")}, 1'000'000),
              (std::vector<uint64_t>{0, 0, 2'000'000, 1'002'000'000}));
}

TEST(Replayer, InterleavedSourcesDoNotStretchTime) {
    Capture capture = {std::vector(1001, frame_of(60))};
    for (uint64_t i = 0; i <= 1000; ++i)
        capture.times_ns.push_back(100 * i + (i % 2 ? 0 : 5000));
    EXPECT_EQ(times_of(capture, {parse_rate("1x")}, 100).back(), 100'000U);
}

TEST(Replayer, AStallPastTheEndIsMadeUpFor) {
    const Replayed stalled =
        replay({{frame_of(60)}}, {parse_rate("1kpps"), 0, ns_per_second}, 3 * ns_per_second);
    EXPECT_EQ(stalled.counts.sent, 1000U);
    EXPECT_EQ(stalled.counts.max_lag_ns, 3 * ns_per_second - 1'000'000);
}

TEST(Replayer, ShardsKeepOneScheduleAndEachFlowToItself) {
    const Capture capture = many_flows(500);
    for (const char *rate : {"20Mpps", "30Gbps", "1x", "20Mpps poisson"}) {
        ReplayPlan plan = {parse_rate(rate), 2};
        const std::vector<uint64_t> alone = times_of(capture, plan);
        plan.shards = 3;
        EXPECT_EQ(times_of(capture, plan), alone) << rate;

        const Replayed replayed = replay(capture, plan, 1000);
        std::map<Tuple, unsigned> slices_for_cpu;
        std::set<unsigned> used;
        for (const Sent &one : replayed.sent) {
            const Tuple flow = packet_in(one.frame).tuple();
            ASSERT_EQ(slices_for_cpu.emplace(std::min(flow, flow.reply()), one.shard).first->second,
                      one.shard);
            used.insert(one.shard);
        }
        EXPECT_EQ(used.size(), 3U);
        const Measurements found = measure(replayed, 10);
        EXPECT_EQ(found.timed, 1000U);
        EXPECT_EQ(found.lost + found.duplicated + found.reordered, 0U);
    }
    ReplayPlan one_flow = {parse_rate("1Mpps"), 0, 10'000};
    one_flow.shards = 4;
    EXPECT_EQ(replay({{frame_of(60)}}, one_flow, 100).counts.sent, 10U);
}

TEST(Replayer, PoissonGapsAreExponential) {
    const std::vector<uint64_t> times =
        times_of({{frame_of(125)}}, {parse_rate("1Gbps poisson"), 20'001}, 5);
    std::vector<uint64_t> gaps(times.size());
    std::adjacent_difference(times.begin(), times.end(), gaps.begin());
    std::sort(gaps.begin() + 1, gaps.end());
    for (unsigned rank = 1; rank <= 20'000; rank += 100) // Kolmogorov and Smirnov's bound at 0.1%
        ASSERT_NEAR(1 - std::exp(-static_cast<double>(gaps[rank]) / 1000), rank / 20'000.0, 0.014);
}

TEST(Replayer, LimitsCountFromTheEndOfTheWarmUp) {
    const Capture capture = many_flows(7);
    const Replayed looped = replay(capture, {parse_rate("1Mpps"), 2, 0, 9500}, 4000);
    EXPECT_EQ(looped.counts.warm_up(), 10U);
    EXPECT_EQ(measure(looped, 1).warm_up, 10U);
    EXPECT_EQ(measure(looped, 1).latency_ns.count(), 14U);
    EXPECT_EQ(replay(capture, {parse_rate("1Mpps"), 0, 5000, 3000}, 4000).counts.timed, 5U);
    EXPECT_EQ(replay(capture, {parse_rate("1Mpps"), 1, 0, 2000}, 4000).counts.timed, 7U);
}

TEST(Replayer, AStreamedTraceIsTheSameAsOneInMemory) {
    const Capture capture = many_flows(5000, 2000);
    ReplayPlan plan = {parse_rate("max"), 2};
    plan.shards = 2;
    const auto frames_by_share = [&] {
        std::array<std::vector<Tuple>, 2> flows;
        for (const Sent &one : replay(capture, plan).sent)
            flows.at(one.shard).push_back(packet_in(one.frame).tuple());
        return flows;
    };
    const auto resident = frames_by_share();
    plan.memory_bytes = 8 << 20;
    EXPECT_TRUE(Loaded(capture, plan).trace->streams());
    EXPECT_EQ(resident[0].size() + resident[1].size(), 10'000U);
    EXPECT_TRUE(frames_by_share() == resident);
}

TEST(Replayer, AStallShowsInTheScheduledLatencyAndAsTheBottleneck) {
    // Due at 0, 1 and 2 ms, on a clock that jumps from 0 to a minute.
    constexpr uint64_t minute_ns = 60 * ns_per_second;
    const Replayed stalled = replay({{frame_of(60)}}, {parse_rate("1kpps"), 3}, minute_ns);
    const Measurements found = measure(stalled, 7000);
    EXPECT_EQ(found.latency_ns.min(), 7000U);
    EXPECT_EQ(found.latency_ns.max(), 7000U);
    EXPECT_NEAR(found.scheduled_latency_ns.max(), minute_ns - 1'000'000 + 7000, 1024);
    EXPECT_STREQ(stalled.counts.bottleneck(), "core");
    EXPECT_TRUE(mentions(stalled.counts.describe(), "requested 1 kpps, achieved 0.0333333 pps"));
    EXPECT_EQ(replay({{frame_of(60)}}, {parse_rate("1kpps"), 3}, 1000).counts.bottleneck(),
              nullptr);
}

TEST(Replayer, NamesBuffersWhenItHadNone) {
    Loaded loaded({{frame_of(60)}}, {parse_rate("1kpps"), 2});
    Replayer replayer(*loaded.trace);
    Bytes buffer(64);
    for (uint64_t ms = 0; !replayer.done(); ++ms)
        if (replayer.write(start_ns + ms * 1'000'000, ms > 50,
                           [&](unsigned) { return buffer.data(); }))
            replayer.stamp(start_ns + ms * 1'000'000);
    EXPECT_STREQ(replayer.counts().bottleneck(), "buffers");
}

TEST(Replayer, ANewRateScalesTheWaitAndForgivesABacklog) {
    Loaded loaded({{frame_of(125)}}, {parse_rate("1Mpps"), 8});
    Replayer replayer(*loaded.trace);
    const std::map<uint64_t, const char *> changes = {{1500, "250kpps"}, {20'000, "10Gbps"}};
    Bytes buffer(125);
    std::vector<uint64_t> times;
    for (uint64_t time_ns = 0; !replayer.done(); time_ns = time_ns == 8000 ? 20'000 : time_ns + 1) {
        if (changes.count(time_ns))
            replayer.set_rate(start_ns + time_ns, parse_rate(changes.at(time_ns)));
        while (replayer.write(start_ns + time_ns, 1, [&](unsigned) { return buffer.data(); })) {
            replayer.stamp(start_ns + time_ns);
            times.push_back(time_ns);
        }
    }
    EXPECT_EQ(times, (std::vector<uint64_t>{0, 1000, 3500, 7500, 20'000, 20'100, 20'200, 20'300}));
    EXPECT_DOUBLE_EQ(replayer.counts().achieved_pps(), 1e7);
    EXPECT_EQ(replayer.counts().bottleneck(), nullptr);
}

TEST(Forecast, BoundsTheFlowsThatAReplayOpensToWithinAPass) {
    const Capture capture = many_flows(100);
    for (const ReplayPlan &plan :
         std::vector<ReplayPlan>{{parse_rate("1Mpps"), 3, 0, 0, false},
                                 {parse_rate("1Mpps"), 3, 0, 0, true},
                                 {parse_rate("1Mpps"), 3, 0, 150'000, true},
                                 {parse_rate("1Mpps"), 0, 420'000, 50'000, true},
                                 {parse_rate("1Gbps"), 9, 400'000, 0, true},
                                 {parse_rate("max"), 4, 0, 0, true}}) {
        std::set<Tuple> opened;
        for (const Sent &one : replay(capture, plan, 1000).sent)
            opened.insert(packet_in(one.frame).tuple());
        const Loaded loaded(capture);
        const Forecast forecast(plan, ReplayTrace::scan(loaded.file.path, plan));
        const uint64_t per_pass = forecast.flows_per_pass.ipv4;
        EXPECT_GE(per_pass * forecast.opening_passes, opened.size());
        EXPECT_LT(per_pass * (forecast.opening_passes - 1), opened.size());
    }
}

TEST(FlowCensus, IsExactForFewFlowsAndALittleHighForMany) {
    FlowCensus census(true);
    for (uint32_t number = 0; number < 400'000; ++number) {
        Endpoints ends = {{{}, 1}, {{}, 2}, protocol_udp, number >= 1000};
        store(ends.source.address.data(), number);
        census.add(ends);
        census.add(ends.reversed());
    }
    EXPECT_EQ(census.counts().ipv6, 1000U);
    EXPECT_GE(census.counts().ipv4, 399'000U);
    EXPECT_LE(census.counts().ipv4, 412'000U);
}

TEST(ReplayTrace, EveryPacketIsRepairedStampedAndValid) {
    Random random(13);
    std::vector<Bytes> frames;
    uint64_t wrong = 0;
    uint64_t grown = 0;
    for (int i = 0; i < 2000; ++i) {
        Bytes payload(random.below(40));
        for (uint8_t &byte : payload)
            byte = random.below(256);
        TestPacket packet({1, 2, 3, 4, random.below(2) ? protocol_tcp : protocol_udp}, payload,
                          random.below(3));
        if (random.below(3) == 0) {
            packet.bytes[random.below(2) ? 10 : packet.checksum_at()] ^= 0x12;
            ++wrong;
        }
        grown += payload.size() < 18;
        frames.push_back(packet.frame());
        frames.back().resize(std::max<size_t>(frames.back().size(), 60), 0xaa); // padding
    }
    for (const bool keep : {false, true}) {
        ReplayPlan plan = {parse_rate("100Mpps"), 3};
        plan.normaliser.keep_checksums = keep;
        plan.fresh_flows = true;
        const Replayed replayed = replay({frames}, plan, 100);
        EXPECT_EQ(replayed.totals.counts.checksums_repaired, keep ? 0 : wrong);
        EXPECT_EQ(replayed.totals.grown, grown);
        const auto invalid = [](const Sent &one) {
            return !packet_in(one.frame).checksums_valid();
        };
        EXPECT_EQ(std::count_if(replayed.sent.begin(), replayed.sent.end(), invalid),
                  keep ? 3 * wrong : 0);
        const Measurements found = measure(replayed, 42);
        EXPECT_EQ(found.latency_ns.count(), 3 * frames.size());
        EXPECT_EQ(found.latency_ns.max(), 42U);
    }
}

TEST(ReplayTrace, OversizedFramesThatCannotBeSegmentedAreSkippedWithAWarning) {
    const TraceTotals totals = replay({{frame_of(2048), Bytes(2049)}}, {}).totals;
    EXPECT_EQ(totals.frames, 1U);
    EXPECT_TRUE(mentions(totals.warnings.at(0), "1 frames over 2048 bytes"));
    EXPECT_TRUE(mentions(error_of([] { replay({{Bytes(9000)}}, {}); }), "nothing to replay"));
}

TEST(ReplayTrace, OversizedPacketsBecomeSegmentsOrFragmentsOfTheSameBytes) {
    Bytes payload(5000);
    std::iota(payload.begin(), payload.end(), 1);
    for (const uint8_t protocol : {protocol_tcp, protocol_udp}) {
        const TestPacket whole({1, 2, 3, 4, protocol}, payload);
        const unsigned headers = protocol == protocol_tcp ? 40 : 20;
        const Loaded loaded({{whole.frame()}});
        Normaliser frames(loaded.file.path, {});
        Bytes joined;
        for (TraceFrame frame{}; frames.next(frame);) {
            const TestPacket piece(Bytes(frame.data + 14, frame.data + frame.bytes));
            ASSERT_LE(piece.bytes.size(), 1500U);
            ASSERT_EQ(protocol == protocol_tcp ? piece.get(24, 4) : piece.get(6, 2) % 8192 * 8,
                      joined.size());
            ASSERT_TRUE(protocol == protocol_tcp ? piece.checksums_valid()
                                                 : piece.sum(0, 20) == 0xffff);
            joined.insert(joined.end(), piece.bytes.begin() + headers, piece.bytes.end());
        }
        EXPECT_EQ(joined, Bytes(whole.bytes.begin() + headers, whole.bytes.end()));
    }
}

TEST(ReplayTrace, MangledFramesKeepTheirStampsInside) {
    Random random(14);
    std::vector<Bytes> frames;
    for (int i = 0; i < 20000; ++i) {
        Bytes frame =
            TestPacket({1, 2, 3, 4, i % 2 ? protocol_tcp : protocol_udp}, Bytes(i % 30)).frame();
        if (i % 5 == 0)
            frame[12] = 0x86, frame[13] = 0xdd;
        frame[random.between(12, 41)] = random.below(256);
        frame.resize(random.below(4) ? frame.size() : random.between(14, frame.size()));
        frames.push_back(frame);
    }
    Loaded loaded({frames});
    ASSERT_EQ(loaded.trace->totals().frames, frames.size());
    const Block &block = *loaded.trace->block(0, 0);
    for (const StoredFrame *frame = block.begin(0); frame != block.end(0); frame = frame->next())
        ASSERT_TRUE(!frame->stamp_at || frame->stamp_at + sizeof(Stamp) <= frame->bytes);
}

} // namespace
} // namespace nearslice
