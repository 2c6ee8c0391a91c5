#include "base/statistics.hh"
#include "loadgen/mbuf_source.hh"
#include "pool/dpdk_memory.hh"
#include "pool/pool_set.hh"
#include "pool/slice_counter.hh"
#include "slice/calibration.hh"
#include "support.hh"

#include <set>

namespace nearslice {
namespace {

TEST(Layout, ObjectsFitTheArenaNeverOverlapAndLandOnTheirSlices) {
    Random random(11);
    for (int trial = 0; trial < 300; ++trial) {
        const unsigned slices = 2U << random.below(5);
        const SliceMap map = SliceMap::simulated(slices, {0});
        const ObjectShape shape = {size_t{64} * random.between(5, 60), random.below(320),
                                   random.below(2) ? huge_page_bytes : 0};
        std::vector<ObjectRequest> requests;
        for (unsigned cores = random.between(1, 12); cores > 0; --cores)
            requests.push_back({0, random.between(1, 900), random.between(0, slices - 1)});
        const uintptr_t base = page_bytes * random.below(2000);
        const size_t bytes = arena_bytes(map, shape, requests);

        const ArenaLayout computed = compute_layout(map, base, bytes, shape, requests);
        ASSERT_TRUE(computed.complete) << trial;
        std::multiset<size_t> starts;
        for (size_t core = 0; core < requests.size(); ++core) {
            ASSERT_EQ(computed.offsets[core].size(), requests[core].objects);
            for (const size_t offset : computed.offsets[core]) {
                ASSERT_EQ((base + offset + shape.hot_byte) / 64 % slices, requests[core].slice);
                ASSERT_TRUE(!shape.boundary ||
                            (base + offset) >> 21 == (base + offset + shape.bytes - 1) >> 21);
                starts.insert(offset);
            }
        }
        size_t end = 0;
        for (const size_t start : starts) {
            ASSERT_GE(start, end);
            end = start + shape.bytes;
        }
        ASSERT_LE(end, bytes);
    }
}

TEST(Layout, EvenlySpacedObjectsFitAndCanReachEverySlice) {
    Random random(12);
    for (int trial = 0; trial < 300; ++trial) {
        const unsigned slices = 2U << random.below(6);
        const ObjectShape shape = {size_t{64} * random.between(5, 160), random.below(320),
                                   random.below(2) ? huge_page_bytes : 0};
        const EvenSpacing spacing = EvenSpacing::in_slots(shape, slices, random.below(2));
        const uintptr_t base = page_bytes * random.below(2000);
        const size_t start = line_bytes * random.below(9000);
        const size_t count = random.between(1, 3000);
        const size_t last_shift = (slices - 1) * line_bytes;
        size_t end = start;
        for (const size_t offset : spacing.offsets(base, start, count)) {
            ASSERT_GE(offset, end);
            end = offset + shape.bytes;
            ASSERT_TRUE(!shape.boundary ||
                        (base + offset) >> 21 == (base + end + last_shift - 1) >> 21);
        }
        ASSERT_LE(end + last_shift, start + spacing.max_bytes(count));
    }
}

std::vector<rte_mbuf *> drain(rte_mempool *pool) {
    std::vector<rte_mbuf *> mbufs;
    while (rte_mbuf *mbuf = rte_pktmbuf_alloc(pool))
        mbufs.push_back(mbuf);
    std::sort(mbufs.begin(), mbufs.end());
    return mbufs;
}

PoolRequest request_for(std::map<unsigned, size_t> mbufs_by_cpu, const char *placement) {
    PoolRequest request;
    request.mbufs_by_cpu = std::move(mbufs_by_cpu);
    request.placement = Placement::parse(placement);
    return request;
}

TEST(PoolSet, EveryMbufIsStockAndPlacedForItsCore) {
    SliceMap map = SliceMap::simulated(8, {1, 6});
    const MbufPool reference(
        rte_pktmbuf_pool_create("reference", 1, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY));
    const rte_mbuf *stock = drain(reference.get()).at(0);
    for (const auto &[placement, offset, turn] :
         {std::tuple{"nearest", 0U, 0U}, {"nearest", 64U, 0U}, {"farthest", 0U, 4U}}) {
        PoolRequest request = request_for({{1, 1000}, {6, 700}}, placement);
        request.packet_offset = offset;
        const PoolSet pools(request, map);
        for (const auto &[cpu, count] : request.mbufs_by_cpu) {
            const std::vector<rte_mbuf *> mbufs = drain(pools.pool(cpu));
            ASSERT_EQ(mbufs.size(), count);
            EXPECT_EQ(pools.pool(cpu)->ops_index, reference->ops_index);
            for (rte_mbuf *mbuf : mbufs) {
                ASSERT_EQ((rte_pktmbuf_mtod(mbuf, uintptr_t) + offset) / 64 % 8, (cpu + turn) % 8);
                ASSERT_EQ(mbuf->buf_addr, mbuf + 1);
                ASSERT_EQ(mbuf->buf_iova, rte_mem_virt2iova(mbuf->buf_addr));
                ASSERT_EQ(std::tie(mbuf->data_off, mbuf->buf_len, mbuf->priv_size),
                          std::tie(stock->data_off, stock->buf_len, stock->priv_size));
            }
        }
    }
}

TEST(PoolSet, StockIsDpdksLayoutAndPlacingCostsUnderFifteenPercentMore) {
    SliceMap map = SliceMap::simulated(8, {0});
    const auto span = [](rte_mempool *pool) {
        const std::vector<rte_mbuf *> mbufs = drain(pool);
        return reinterpret_cast<char *>(mbufs.back()) - reinterpret_cast<char *>(mbufs.front());
    };
    const auto dpdk_span = span(make_dpdk_pool({}, 4096, SOCKET_ID_ANY).get());
    EXPECT_EQ(span(PoolSet(request_for({{0, 4096}}, "stock"), map).pool(0)), dpdk_span);
    EXPECT_LE(PoolSet(request_for({{0, 4096}}, "nearest"), map).bytes(), dpdk_span * 115 / 100);
}

TEST(PoolSet, WithoutSlicesItFallsBackVisibly) {
    SliceMap map(Method::none, {{0, {}}});
    const PoolSet pools(request_for({{0, 64}}, "nearest"), map);
    EXPECT_EQ(pools.placement().name(), "stock");
    EXPECT_TRUE(mentions(pools.reason(), "no slices"));
}

std::map<unsigned, size_t> mbufs_by_slice(rte_mempool *pool) {
    std::map<unsigned, size_t> counts;
    for (rte_mbuf *mbuf : drain(pool))
        ++counts[rte_pktmbuf_mtod(mbuf, uintptr_t) / 64 % 8];
    return counts;
}

TEST(PoolSet, EachPolicySpreadsEvenlyOverItsSlices) {
    SliceMap map(Method::simulated, {{0, {50, 44, 41, 40, 42, 45, 55, 60}}});
    using Counts = std::map<unsigned, size_t>;
    const std::map<const char *, Counts> cases = {
        {"Nearest-3", {{2, 256}, {3, 256}, {4, 256}}},
        {"nearest half", {{1, 192}, {2, 192}, {3, 192}, {4, 192}}},
        {"slices:7+0", {{0, 384}, {7, 384}}},
        {"farthest", {{7, 768}}}};
    for (const auto &[name, expected] : cases)
        EXPECT_EQ(mbufs_by_slice(PoolSet(request_for({{0, 768}}, name), map).pool(0)), expected);
    for (const char *beyond : {"slices:8", "nearest-9"})
        EXPECT_TRUE(mentions(error_of([&] {
                                 PoolSet(request_for({{0, 9}}, beyond), map);
                             }),
                             "slices 0 to 7"));
    for (const char *bad : {"nearest-0", "slices:", "slices:1-3", "slices:x", ""})
        EXPECT_THROW(Placement::parse(bad), InputError) << bad;
}

TEST(PoolSet, TheFirstMbufsOutAlreadyCoverEverySlice) {
    SliceMap map = SliceMap::simulated(8, {0});
    const PoolSet pools(request_for({{0, 4096}}, "slices:0+4"), map);
    int in_slice_0 = 0;
    for (int i = 0; i < 128; ++i) {
        const rte_mbuf *mbuf = rte_pktmbuf_alloc(pools.pool(0));
        in_slice_0 += map.slice_of(0, rte_pktmbuf_mtod(mbuf, char *)) == 0;
    }
    EXPECT_EQ(in_slice_0, 64);
}

TEST(SliceCounter, BuffersThatNeverMoveStopCountingAsPlaced) {
    const SliceMap map = SliceMap::simulated(8, {0});
    TargetSlices target(0b1, 100);
    target.move_to(0b10);
    SliceCounter counter(map, 0, target);
    for (int i = 0; i < 1000; ++i)
        counter.count(nullptr);
    SliceCounts counts;
    counter.add_to(counts);
    EXPECT_EQ(std::tuple(counts.headers, counts.placed, counts.stale),
              std::tuple(1000U, 100U, 100U));
}

TEST(SliceCounter, ASampleOfClassifiedLinesGivesTheirShare) {
    const Pages pages(64 * page_bytes);
    std::vector<uint8_t> slices(pages.region().bytes / line_bytes);
    for (size_t line = 0; line < slices.size(); ++line)
        slices[line] = line % 4 == 0;
    SliceMap map(Method::lines, {{0, {80, 70}}}, [&](unsigned, Region) { return slices; });
    map.classify(0, pages.region());
    const TargetSlices target(0b10, 0);
    SliceCounter counter(map, 0, target);
    for (size_t header = 0; header < 400'000; ++header)
        counter.count(pages.region().base + header % slices.size() * line_bytes);
    SliceCounts counts;
    counter.add_to(counts);
    EXPECT_EQ(counts.headers, 400'000U);
    EXPECT_NEAR(counts.placed, 100'000, 100);
}

TEST(Layout, RivalsForOneSliceTakeTurnsEvenWhenItRunsShort) {
    const ArenaLayout computed =
        compute_layout(SliceMap::simulated(8, {0}), 0, 1 << 20, {2368, 320, 0},
                       {{0, 1000, 3}, {1, 1000, 3}, {2, 1000, 3}});
    EXPECT_FALSE(computed.complete);
    for (const std::vector<size_t> &offsets : computed.offsets)
        EXPECT_NEAR(offsets.size(), (1 << 20) / 2560.0 / 3, 1);
}

TEST(PoolSet, EachCoreGetsTheMemoryOfItsOwnNode) {
    const TransparentHeap first(8 << 20);
    const TransparentHeap second(8 << 20);
    const std::array<int, 2> sockets = {first.socket(), second.socket()};
    SliceMap map = SliceMap::simulated(8, {0, 1, 2});
    PoolRequest request = request_for({{0, 100}, {1, 100}, {2, 100}}, "nearest");
    request.socket_of = [&](unsigned cpu) { return sockets[cpu % 2]; };
    const PoolSet pools(request, map);
    for (const unsigned cpu : {0, 1, 2})
        for (rte_mbuf *mbuf : drain(pools.pool(cpu)))
            ASSERT_EQ(rte_mem_virt2memseg_list(mbuf)->socket_id, sockets[cpu % 2]);
}

TEST(BestLayout, StockStaysUnlessACandidateWinsTwiceAndLosesNowhere) {
    const auto winner = [](std::vector<std::vector<LayoutGain>> trials) {
        const BestLayout best_layout = calibrate_layout(trials.size(), [&](size_t candidate) {
            const LayoutGain gain = trials[candidate].at(0);
            trials[candidate].erase(trials[candidate].begin());
            return gain;
        });
        return best_layout.gain.wins() ? static_cast<int>(best_layout.candidate) : -1;
    };
    EXPECT_EQ(winner({{{15, -40}}, {{6, 0}, {5, 1}}, {{3, 0}}}), 1);
    EXPECT_EQ(winner({{{9, 0}, {0, 0}}, {{4, 0}, {4, 0}}}), 1);
    EXPECT_EQ(winner({{{15, -40}}, {{1, 5}}}), -1);
}

TEST(PoolSet, TooLittleMemoryGivesBothAmounts) {
    SliceMap map = SliceMap::simulated(8, {0});
    const std::string message = error_of([&] {
        PoolSet(request_for({{0, 409'500}}, "nearest"), map);
    });
    EXPECT_TRUE(mentions(message, "1000 MiB needed")); // 40 lines each
    EXPECT_TRUE(mentions(message, "MiB available"));
}

TEST(PostedBuffers, GoRoundEvenWhenEachIsFreedAtOnce) {
    const MbufPool pool = make_dpdk_pool({}, 2048, SOCKET_ID_ANY);
    std::set<rte_mbuf *> seen;
    {
        PostedBuffers buffers(pool.get());
        for (int i = 0; i < 5000; ++i) {
            rte_mbuf *mbuf = buffers.take();
            seen.insert(mbuf);
            rte_pktmbuf_free(mbuf);
            buffers.refill();
        }
    }
    EXPECT_GE(seen.size(), PostedBuffers::usual_depth);
    EXPECT_EQ(rte_mempool_avail_count(pool.get()), 2048U);
}

} // namespace
} // namespace nearslice
