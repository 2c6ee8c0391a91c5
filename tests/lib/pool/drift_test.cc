#include "base/statistics.hh"
#include "pool/pool_set.hh"
#include "slice/chase.hh"
#include "slice/machine.hh"
#include "slice/probe.hh"
#include "slice/simulated_machine.hh"
#include "support.hh"

#include <deque>
#include <set>

namespace nearslice {
namespace {

std::vector<double> ring_from(unsigned nearest) {
    return SliceMap::simulated(8, {nearest}).latencies().at(nearest);
}

TEST(DriftDetector, MovesOnlyAfterTwoRoundsInARow) {
    DriftDetector detector({Placement::nearest});
    EXPECT_FALSE(detector.consider(ring_from(0), 0b1));
    EXPECT_FALSE(detector.consider(ring_from(4), 0b1));
    EXPECT_FALSE(detector.consider(ring_from(0), 0b1));
    EXPECT_FALSE(detector.consider(ring_from(5), 0b1));
    EXPECT_TRUE(detector.wants_confirmation());
    EXPECT_EQ(detector.consider(ring_from(5), 0b1), 0b100000U);
}

TEST(DriftDetector, IgnoresNearTiesAndFollowsTheFarthestToo) {
    DriftDetector nearest({Placement::nearest});
    DriftDetector farthest({Placement::farthest});
    for (int round = 0; round < 3; ++round)
        EXPECT_FALSE(nearest.consider({40.5, 40, 50, 60}, 0b1));
    farthest.consider(ring_from(1), 0b10000);
    EXPECT_EQ(farthest.consider(ring_from(1), 0b10000), 0b100000U);
}

unsigned slice_of(const rte_mbuf *mbuf) {
    return rte_pktmbuf_mtod(mbuf, uintptr_t) / 64 % 8;
}

/// Buffers go round a receive ring, are held for a while, and are freed through the cache.
void expect_moves_under_traffic(const char *placement, bool idle_polls) {
    constexpr size_t size = 1500;
    SliceMap map = SliceMap::simulated(8, {0});
    PoolRequest request;
    request.mbufs_by_cpu[0] = size;
    request.placement = Placement::parse(placement);
    request.drift = Drift::on;
    const PoolSet pools(request, map);
    EXPECT_LE(pools.bytes(), size * 2368 * 11 / 10);
    rte_mempool *pool = pools.pool(0);

    Random random(15);
    std::deque<rte_mbuf *> ring;
    std::deque<std::pair<rte_mbuf *, uint8_t>> held;
    for (int move = 0; move < 12; ++move) {
        const SliceSet slices =
            request.placement.count == 1 ? 1U << random.below(8) : random.between(1, 255);
        pools.move_to({Placement::listed, 1, slices});
        const bool settles = move % 3 == 0; // otherwise the next move interrupts this one
        for (int packet = 0; packet < (settles ? 12000 : 400); ++packet) {
            while (ring.size() < 256) {
                ring.push_back(rte_pktmbuf_alloc(pool));
                ASSERT_NE(ring.back(), nullptr);
            }
            rte_mbuf *mbuf = ring.front();
            ring.pop_front();
            ASSERT_TRUE(packet < 11000 || contains(slices, slice_of(mbuf)));
            held.emplace_back(mbuf, random.below(256));
            std::memset(mbuf->buf_addr, held.back().second, mbuf->buf_len);
            pools.director(0)->poll(&mbuf, 1);
            for (int poll = 0; poll < (packet == 0 ? 300 : idle_polls); ++poll)
                pools.director(0)->poll(nullptr, 0);

            for (; held.size() > random.below(300); held.pop_front()) {
                const auto *data = static_cast<uint8_t *>(held.front().first->buf_addr);
                ASSERT_EQ(std::count(data, data + 2176, held.front().second), 2176);
                rte_pktmbuf_free(held.front().first);
            }
        }
    }

    for (rte_mbuf *mbuf : ring)
        rte_pktmbuf_free(mbuf);
    for (const auto &packet : held)
        rte_pktmbuf_free(packet.first);
    for (int poll = 0; poll < 5000; ++poll)
        pools.director(0)->poll(nullptr, 0);
    std::set<void *> listed;
    rte_mempool_obj_iter(
        pool,
        [](rte_mempool *, void *set, void *mbuf, unsigned) {
            static_cast<std::set<void *> *>(set)->insert(mbuf);
        },
        &listed);
    std::set<void *> free;
    while (rte_mbuf *mbuf = rte_pktmbuf_alloc(pool)) {
        ASSERT_EQ(std::tuple(mbuf->pool, mbuf->buf_addr, mbuf->buf_iova),
                  std::tuple(pool, static_cast<void *>(mbuf + 1), rte_mem_virt2iova(mbuf + 1)));
        free.insert(mbuf);
    }
    EXPECT_EQ(free.size(), size);
    EXPECT_EQ(free, listed);
}

TEST(MovablePool, MovesUnderTrafficWithoutLosingOrDamagingAnMbuf) {
    expect_moves_under_traffic("nearest", true);
    expect_moves_under_traffic("nearest-3", true);
}

TEST(MovablePool, KeepsGoingWhenNoPollIsIdle) {
    expect_moves_under_traffic("nearest", false);
    expect_moves_under_traffic("nearest-3", false);
}

/// A hardware prefetcher follows a constant stride. Five periods of the slices reach all of a
/// slice's cache sets.
TEST(MovablePool, KeepsOneStrideInEverySlice) {
    SliceMap map = SliceMap::simulated(8, {0});
    PoolRequest request;
    request.mbufs_by_cpu[0] = 600;
    request.placement = {Placement::nearest};
    request.drift = Drift::on;
    const PoolSet pools(request, map);
    for (const unsigned slice : {7, 0, 4, 3, 2}) {
        pools.move_to({Placement::listed, 1, 1U << slice});
        for (int poll = 0; poll < 3000; ++poll)
            pools.director(0)->poll(nullptr, 0);
        std::array<void *, 600> mbufs{};
        ASSERT_EQ(rte_mempool_generic_get(pools.pool(0), mbufs.data(), 600, nullptr), 0);
        EXPECT_EQ(slice_of(static_cast<rte_mbuf *>(mbufs[0])), slice);
        for (size_t i = 1; i < mbufs.size(); ++i)
            ASSERT_EQ(static_cast<char *>(mbufs[i]) - static_cast<char *>(mbufs[i - 1]),
                      5 * 8 * 64);
        rte_mempool_generic_put(pools.pool(0), mbufs.data(), 600, nullptr);
    }
}

/// An Intel guest's map has latency bands as the core saw them before it moved.
TEST(MovablePool, FollowsACoreAcrossASimulatedIntelGuest) {
    const std::vector<SliceFunction> &functions = builtin_functions();
    SimulatedMachine machine(*std::find_if(functions.begin(), functions.end(),
                                           [](const auto &one) { return one.slices == 16; }));
    const SliceMap bands = probe_slices(machine, {0}, Source::per_line);
    ASSERT_EQ(bands.method(), Method::lines);
    SliceMap map(Method::simulated, bands.latencies(),
                 [&](unsigned, Region region) { return band_lines(time_lines(machine, region)); });
    PoolRequest request;
    request.mbufs_by_cpu[0] = 600;
    request.placement = {Placement::nearest};
    request.drift = Drift::on;
    const PoolSet pools(request, map);
    ASSERT_EQ(pools.why_fixed(), "");

    const auto headers = [&] {
        Lines lines;
        rte_mempool_obj_iter(
            pools.pool(0),
            [](rte_mempool *, void *list, void *mbuf, unsigned) {
                static_cast<Lines *>(list)->push_back(
                    rte_pktmbuf_mtod(static_cast<rte_mbuf *>(mbuf), char *));
            },
            &lines);
        return lines;
    };
    const auto true_latency = [&](unsigned core, const Lines &lines) {
        double sum = 0;
        for (const char *line : lines)
            sum += machine.latency(core, machine.slice_of(line));
        return sum / lines.size();
    };
    const Lines fixed = headers();
    std::vector<Lines> by_band(map.slices());
    Lines all;
    for (char *header : fixed) {
        ASSERT_EQ(map.slice_of(0, header), 0U);
        for (char *line = header; line < header + 32 * line_bytes; line += line_bytes) {
            by_band.at(map.slice_of(0, line)).push_back(line);
            all.push_back(line);
        }
    }

    double following_gain = 0;
    double fixed_gain = 0;
    DriftDetector detector(request.placement);
    for (unsigned core = 1; core < 16; ++core) {
        std::vector<double> monitored;
        for (const Lines &band : by_band)
            monitored.push_back(true_latency(core, band));
        for (int round = 0; round < 2; ++round)
            if (const auto slices = detector.consider(monitored, pools.target(0).current()))
                pools.move_to({Placement::listed, 1, *slices});
        for (int poll = 0; poll < 2000; ++poll)
            pools.director(0)->poll(nullptr, 0);
        const double stock = true_latency(core, all);
        EXPECT_LT(true_latency(core, headers()), 1.02 * stock) << core;
        following_gain += (1 - true_latency(core, headers()) / stock) / 15;
        fixed_gain += (1 - true_latency(core, fixed) / stock) / 15;
    }
    EXPECT_GT(following_gain, std::max(fixed_gain, 0.0) + 0.02);
}

} // namespace
} // namespace nearslice
