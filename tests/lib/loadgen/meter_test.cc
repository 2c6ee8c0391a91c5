#include "base/statistics.hh"
#include "loadgen/meter.hh"
#include "support.hh"

#include <set>
#include <thread>

namespace nearslice {
namespace {

void arrive(Meter &meter, unsigned thread, unsigned stream, uint64_t number, uint64_t sent_ns,
            uint64_t now_ns) {
    Bytes frame = TestPacket({1, 2, 3, 4}, Bytes(18)).frame();
    store(&frame[42], Stamp::make(stream, number, sent_ns, 0, 0));
    const Meter::Frame arrived = {frame.data(), 60};
    meter.receive(thread, &arrived, 1, now_ns);
}

TEST(Meter, CountsAgreeWithASetOfAllArrivals) {
    Random random(16);
    Meter meter(2);
    std::set<uint64_t> seen;
    std::array<uint64_t, 2> latest{};
    ArrivalCounts expected;
    uint64_t front = 0;
    for (int i = 0; i < 100'000; ++i) {
        // Outages long enough to wrap both the window and the sequence number.
        front += random.below(2000) ? random.below(3) : random.below(uint64_t{1} << 23);
        const uint64_t number = front - std::min(front, random.below(5) ? 0 : random.below(200));
        const unsigned thread = random.below(2);
        arrive(meter, thread, 5, number, 1000 + number / 8, ns_per_second);
        const bool first = seen.insert(number).second;
        expected.duplicated += !first;
        expected.reordered += first && number < latest[thread];
        latest[thread] = first ? std::max(latest[thread], number) : latest[thread];
    }
    const ArrivalCounts found = meter.counts();
    ASSERT_GT(front, uint64_t{4} << Stamp::sequence_bits);
    EXPECT_EQ(found.duplicated, expected.duplicated);
    EXPECT_EQ(found.reordered, expected.reordered);
    EXPECT_EQ(found.lost, *seen.rbegin() + 1 - seen.size());
}

TEST(Meter, AGeneratorThatStartsAgainLosesNothing) {
    Meter meter;
    for (uint64_t time_ns = 0; time_ns < 3000; ++time_ns)
        arrive(meter, 0, 0, time_ns % 1000, 1 + time_ns, 10 + time_ns);
    const ArrivalCounts found = meter.counts();
    EXPECT_EQ(found.lost + found.duplicated + found.reordered, 0U);
}

TEST(Meter, OtherStreamsAndUnstampedFramesAreForeign) {
    Meter meter;
    meter.expect(1, 2);
    for (unsigned stream = 0; stream < 4; ++stream)
        arrive(meter, 0, stream, 0, 100, 200);
    const Bytes plain = TestPacket({1, 2, 3, 4}, Bytes(30)).frame();
    const Bytes not_ip(60);
    const std::array<Meter::Frame, 4> frames = {
        {{plain.data(), 72}, {not_ip.data(), 60}, {not_ip.data(), 60}, {not_ip.data(), 60}}};
    meter.receive(0, frames.data(), frames.size(), 300);

    ReplayCounts sent;
    sent.timed = 5;
    sent.untimed = 2;
    EXPECT_EQ(meter.counts().foreign, 3U);
    EXPECT_EQ(meter.counts(sent).foreign, 4U);
    EXPECT_EQ(meter.counts(sent).lost, 3U);
}

TEST(Meter, APacketOfAnEarlierRunIsForeignAndLeavesNoGap) {
    Meter meter;
    meter.expect_from(1000);
    arrive(meter, 0, 0, 500, 999, 2000);
    arrive(meter, 0, 0, 0, 1000, 2000);
    const ArrivalCounts counts = meter.counts();
    EXPECT_EQ(std::tuple(counts.foreign, counts.timed, counts.lost), std::tuple(1U, 1U, 0U));
}

TEST(Meter, AResetForgetsSamplesAndLossButNotWhatIsOnItsWay) {
    Meter meter;
    for (const uint64_t number : {0, 2, 2, 5})
        arrive(meter, 0, 0, number, 100 + number, 9000);
    meter.reset();
    for (const uint64_t number : {6, 8})
        arrive(meter, 0, 0, number, 3 * ns_per_second + number, 3 * ns_per_second + number + 70);

    ReplayCounts sent;
    sent.timed = 10;
    const Measurements found = meter.measurements(sent);
    EXPECT_EQ(found.received, 2U);
    EXPECT_EQ(found.duplicated, 0U);
    EXPECT_EQ(found.latency_ns.max(), 70U);
    EXPECT_EQ(found.series.size(), 1U);
    EXPECT_EQ(found.lost, 2U); // numbers 7 and 9
    EXPECT_EQ(meter.counts().lost, 1U);
}

TEST(Meter, ThreadsLoseNoSampleAsSecondsClose) {
    Meter meter(2);
    const auto work = [&](unsigned thread) {
        for (uint64_t number = 0; number < 50'000; ++number)
            arrive(meter, thread, 0, number, 1 + number * 1'000'000, 8 + number * 1'000'000);
    };
    std::thread other(work, 1);
    work(0);
    other.join();
    const Measurements found = meter.measurements();
    uint64_t in_series = 0;
    for (const SecondStats &second : found.series)
        in_series += second.samples;
    EXPECT_EQ(in_series, 100'000U);
    EXPECT_EQ(found.latency_ns.count(), 100'000U);
    EXPECT_EQ(found.duplicated, 50'000U);
}

} // namespace
} // namespace nearslice
