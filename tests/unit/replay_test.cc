#include "base/random.hh"
#include "loadgen/meter.hh"
#include "loadgen/replayer.hh"
#include "support.hh"
#include "trace/pcap_writer.hh"

#include <numeric>

namespace nearslice {
namespace {

constexpr Tuple udp_flow = {1, 2, 3, 4};
constexpr uint64_t start_ns = (uint64_t{1} << 48) - 5000; // so that the stamp's time wraps

ReplayTrace trace_of(const std::vector<Bytes> &frames, const std::vector<uint64_t> &times_ns = {}) {
    const TempFile file;
    PcapWriter writer(file.path);
    for (size_t i = 0; i < frames.size(); ++i)
        writer.write(frames[i].data(), frames[i].size(), times_ns.empty() ? 0 : times_ns[i]);
    writer.finish();
    return ReplayTrace(file.path);
}

Bytes frame_of(unsigned bytes) {
    return TestPacket(udp_flow, Bytes(bytes - 42)).frame();
}

struct Sent {
    uint64_t time_ns; ///< from the start
    Bytes frame;
};

/// Replays against a clock that moves in steps of `tick_ns`.
std::vector<Sent> replay(const ReplayTrace &trace, const ReplayPlan &plan, uint64_t tick_ns = 1) {
    Replayer replayer(trace, plan);
    std::vector<Sent> sent;
    for (uint64_t time_ns = 0; !replayer.done(); time_ns += tick_ns)
        while (replayer.due(start_ns + time_ns)) {
            Bytes frame(ReplayTrace::longest_frame_bytes, 0xee);
            const unsigned bytes = replayer.write(frame.data());
            replayer.stamp(start_ns + time_ns);
            frame.resize(bytes);
            sent.push_back({time_ns, frame});
        }
    return sent;
}

std::vector<uint64_t> times_of(const ReplayTrace &trace, const ReplayPlan &plan,
                               uint64_t tick_ns = 1) {
    std::vector<uint64_t> times;
    for (const Sent &one : replay(trace, plan, tick_ns))
        times.push_back(one.time_ns);
    return times;
}

TEST(Rate, IsReadAsPeopleTypeIt) {
    EXPECT_EQ(parse_rate("200kpps").value, 2e5);
    EXPECT_EQ(parse_rate(" 1.5 MPPS").value, 1.5e6);
    EXPECT_EQ(parse_rate("40 Gbit/s").value, 4e10);
    EXPECT_EQ(parse_rate("10Gbps").unit, Rate::Unit::bits_per_second);
    EXPECT_EQ(parse_rate("0.5x").unit, Rate::Unit::times_capture);
    EXPECT_EQ(parse_rate("Max").unit, Rate::Unit::flat_out);
    for (const char *bad :
         {"", "200", "0pps", "-1kpps", "fast", "nanpps", "infx", "1,5kpps", "1GBps"})
        EXPECT_THROW(parse_rate(bad), InputError) << bad;
}

TEST(Replayer, FollowsEachKindOfScheduleAcrossPasses) {
    const ReplayTrace trace =
        trace_of({frame_of(100), frame_of(200), frame_of(100)}, {50, 250, 850});
    using Times = std::vector<uint64_t>;
    EXPECT_EQ(times_of(trace, {parse_rate("3Mpps"), 2}), (Times{0, 333, 667, 1000, 1333, 1667}));
    EXPECT_EQ(times_of(trace, {parse_rate("8Gbps"), 2}), (Times{0, 100, 300, 400, 500, 700}));
    EXPECT_EQ(times_of(trace, {parse_rate("2x"), 2}), (Times{0, 100, 400, 600, 700, 1000}));
    EXPECT_EQ(times_of(trace, {parse_rate("max"), 1}), (Times{0, 0, 0}));
    EXPECT_EQ(times_of(trace, {parse_rate("1Mpps"), 0, 4000}), (Times{0, 1000, 2000, 3000}));
}

TEST(Replayer, ToleratesTimeThatStepsBackOrJumps) {
    const ReplayTrace trace = trace_of(std::vector(4, frame_of(60)),
                                       {5'000'000, 1'000'000, 3'000'000, 900'000'000'000'000});
    EXPECT_EQ(times_of(trace, {parse_rate("1x")}, 1'000'000),
              (std::vector<uint64_t>{0, 0, 2'000'000, 1'002'000'000}));
}

TEST(Meter, ReportsAKnownDelayAndTheGeneratorsStall) {
    Meter meter;
    // Due at 0, 1000 and 2000, on a clock that jumps from 0 to 2500.
    for (const Sent &one : replay(trace_of({frame_of(60)}), {parse_rate("1Mpps"), 3}, 2500))
        meter.receive(one.frame.data(), one.frame.size(), start_ns + one.time_ns + 7000);
    const Bytes foreign = frame_of(80);
    meter.receive(foreign.data(), foreign.size(), start_ns + 9500);

    EXPECT_EQ(meter.received, 4U);
    EXPECT_EQ(meter.unstamped(), 1U);
    EXPECT_EQ(meter.latency_ns.min(), 7000U);
    EXPECT_EQ(meter.latency_ns.max(), 7000U);
    EXPECT_EQ(meter.scheduled_latency_ns.max(), 8500U);
}

TEST(ReplayTrace, EveryPacketIsRepairedStampedAndValid) {
    Random random(13);
    std::vector<Bytes> frames;
    LoadCounts expected;
    for (int i = 0; i < 2000; ++i) {
        Bytes payload(random.below(40));
        for (uint8_t &byte : payload)
            byte = random.below(256);
        TestPacket packet({1, 2, 3, 4, random.below(2) ? protocol_tcp : protocol_udp}, payload,
                          random.below(3));
        if (random.below(3) == 0) {
            packet.bytes[random.below(2) ? 10 : packet.checksum_at()] ^= 0x12;
            ++expected.checksums_repaired;
        }
        expected.grown += payload.size() < 18;
        frames.push_back(packet.frame());
        frames.back().resize(std::max<size_t>(frames.back().size(), 60), 0xaa); // padding
    }
    const ReplayTrace trace = trace_of(frames);
    EXPECT_EQ(trace.counts().checksums_repaired, expected.checksums_repaired);
    EXPECT_EQ(trace.counts().grown, expected.grown);

    Meter meter;
    for (const Sent &one : replay(trace, {parse_rate("100Mpps")})) {
        ASSERT_TRUE(TestPacket(Bytes(one.frame.begin() + 14, one.frame.end())).checksums_valid());
        meter.receive(one.frame.data(), one.frame.size(), start_ns + one.time_ns + 42);
    }
    EXPECT_EQ(meter.latency_ns.count(), frames.size());
    EXPECT_EQ(meter.latency_ns.max(), 42U);
}

TEST(ReplayTrace, OversizedFramesThatCannotBeSegmentedAreSkippedWithAWarning) {
    const ReplayTrace trace = trace_of({frame_of(2048), Bytes(2049)});
    EXPECT_EQ(trace.frames().size(), 1U);
    EXPECT_TRUE(mentions(trace.warnings().at(0), "1 frames over 2048 bytes"));
    EXPECT_TRUE(mentions(error_of([] { trace_of({Bytes(9000)}); }), "nothing to replay"));
}

TEST(ReplayTrace, OversizedPacketsBecomeSegmentsOrFragmentsOfTheSameBytes) {
    Bytes payload(5000);
    std::iota(payload.begin(), payload.end(), 1);
    for (const uint8_t protocol : {protocol_tcp, protocol_udp}) {
        const TestPacket whole({1, 2, 3, 4, protocol}, payload);
        const unsigned headers = protocol == protocol_tcp ? 40 : 20;
        const ReplayTrace trace = trace_of({whole.frame()});
        Bytes joined;
        for (const ReplayTrace::Frame &frame : trace.frames()) {
            TestPacket piece(Bytes(trace.data(frame) + 14, trace.data(frame) + frame.stored_bytes));
            piece.bytes.resize(frame.bytes - 14);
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
    const ReplayTrace trace = trace_of(frames);
    ASSERT_EQ(trace.frames().size(), frames.size());
    for (const ReplayTrace::Frame &frame : trace.frames())
        ASSERT_TRUE(!frame.stamp_at || frame.stamp_at + sizeof(Stamp) <= frame.bytes);
}

} // namespace
} // namespace nearslice
