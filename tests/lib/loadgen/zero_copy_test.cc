#include "base/statistics.hh"
#include "loadgen/mbuf_source.hh"
#include "traces.hh"

#include <rte_malloc.h>
#include <set>

namespace nearslice {
namespace {

/// Frames of all lengths, whose payloads are whole, missing or truncated.
Capture mixed_frames(unsigned count) {
    Random random(21);
    Capture capture;
    for (unsigned i = 0; i < count; ++i) {
        Bytes payload(random.below(2) ? random.below(1400) : random.below(60));
        const size_t filled =
            std::array{payload.size(), size_t{0}, random.below(payload.size() + 1)}[i % 3];
        std::generate_n(payload.begin(), filled, [&] { return random.between(1, 255); });
        const Tuple flow = {i, 5000, 2, 80, static_cast<uint8_t>(i % 2 ? 6 : 17)};
        capture.frames.push_back(TestPacket(flow, payload, random.below(11)).frame());
        capture.captured_bytes.push_back(capture.frames.back().size() - payload.size() + filled);
    }
    return capture;
}

Bytes bytes_in(const rte_mbuf *mbuf) {
    const auto *data = rte_pktmbuf_mtod(mbuf, const uint8_t *);
    return {data, data + mbuf->pkt_len};
}

struct Sending {
    std::vector<Bytes> frames; ///< without their stamps
    size_t resident_frames = 0;
    std::set<rte_mbuf *> resident_mbufs_sent{};
};

/// Replays to a device that keeps the last `in_flight` mbufs, and sees that they do not change.
Sending replay(const Capture &capture, const ReplayPlan &plan, bool zero_copy, size_t in_flight) {
    Loaded loaded(capture, plan);
    const MbufFormat format = {RTE_MBUF_DEFAULT_BUF_SIZE, 0, 0};
    const MbufPool pool = make_dpdk_pool(format, in_flight + 200, SOCKET_ID_ANY);
    MbufSource source(*loaded.trace, 0, pool.get(), std::nullopt);
    Sending sending;
    if (zero_copy) {
        source.use_zero_copy(*loaded.trace, 0, pool.get(), format);
        sending.resident_frames = source.zero_copy()->resident_frames();
    }
    std::deque<std::pair<rte_mbuf *, Bytes>> held;
    const auto complete_all_but = [&](size_t count) {
        for (; held.size() > count; held.pop_front()) {
            EXPECT_EQ(bytes_in(held.front().first), held.front().second);
            rte_pktmbuf_free(held.front().first);
        }
    };
    while (!source.replayer().done()) {
        MbufSource::Mbufs mbufs;
        for (unsigned i = 0, count = source.poll(mbufs); i < count; ++i) {
            Bytes frame = held.emplace_back(mbufs[i], bytes_in(mbufs[i])).second;
            EXPECT_EQ(packet_in(frame).transport_sum(), 0xffffU);
            const auto stamp = frame.begin() + find_payload(frame.data(), frame.size())->stamp_at();
            EXPECT_EQ(load<Stamp>(&*stamp).sequence(), sending.frames.size());
            std::fill_n(stamp, sizeof(Stamp), 0);
            sending.frames.push_back(frame);
            if (mbufs[i]->pool != pool.get())
                sending.resident_mbufs_sent.insert(mbufs[i]);
        }
        complete_all_but(in_flight);
    }
    complete_all_but(0);
    return sending;
}

TEST(ZeroCopy, SendsWhatCopyingSendsAndChangesNoBufferInFlight) {
    for (const bool fresh_flows : {false, true})
        for (const unsigned frames : {5, 300})
            for (const size_t in_flight : {0, 1000}) {
                ReplayPlan plan = {parse_rate("max"), 9};
                plan.fresh_flows = fresh_flows;
                Capture capture = mixed_frames(frames);
                capture.frames.push_back(TestPacket({1, 2, 3, 4}, Bytes(900, 7)).frame());
                const Sending sending = replay(capture, plan, true, in_flight);
                ASSERT_EQ(sending.frames.size(), 9 * capture.frames.size());
                ASSERT_EQ(sending.frames, replay(capture, plan, false, 0).frames);
                EXPECT_EQ(sending.resident_frames > 0, !fresh_flows);
                EXPECT_EQ(sending.resident_mbufs_sent.size(), sending.resident_frames);
                free_retired_pools();
            }
}

TEST(ZeroCopy, FramesBeyondTheMemoryAreCopied) {
    const Capture capture = {std::vector(3000, TestPacket({1, 2, 3, 4}, Bytes(1400, 7)).frame())};
    ReplayPlan plan = {parse_rate("max"), 2};
    plan.memory_bytes = 5 * Block::bytes;
    const Sending sending = replay(capture, plan, true, 0);
    EXPECT_EQ(sending.resident_frames, 0U);
    EXPECT_EQ(sending.frames, replay(capture, plan, false, 0).frames);
}

TEST(ZeroCopy, FramesBeyondDpdksMemoryAreCopied) {
    const Capture capture = {std::vector(9000, TestPacket({1, 2, 3, 4}, Bytes(1400, 7)).frame())};
    std::vector<std::unique_ptr<void, void (*)(void *)>> taken;
    taken.emplace_back(rte_malloc(nullptr, 40 << 20, 0), rte_free);
    while (void *more = rte_malloc(nullptr, 1 << 20, 0))
        taken.emplace_back(more, rte_free);
    taken.front().reset(); // which is room for the reserve, and not for 9,000 mbufs too
    const Sending sending = replay(capture, {parse_rate("max"), 1}, true, 0);
    EXPECT_EQ(sending.resident_frames, 0U);
    EXPECT_EQ(sending.frames.size(), 9000U);
}

} // namespace
} // namespace nearslice
