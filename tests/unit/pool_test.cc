#include "base/random.hh"
#include "memory/pool_set.hh"
#include "memory/posted_buffers.hh"
#include "support.hh"

#include <set>

namespace nearslice {
namespace {

TEST(Dealer, ObjectsFitTheArenaNeverOverlapAndLandOnTheirSlices) {
    Random random(11);
    for (int trial = 0; trial < 300; ++trial) {
        const unsigned slices = 2U << random.below(5);
        const SliceMap map = SliceMap::simulated(slices, {0});
        const ObjectShape shape = {size_t{64} * random.between(5, 60), random.below(320),
                                   random.below(2) ? huge_page_bytes : 0};
        std::vector<Demand> demands;
        for (unsigned cores = random.between(1, 12); cores > 0; --cores)
            demands.push_back({0, random.between(1, 900), random.below(slices)});
        const uintptr_t base = page_bytes * random.below(2000);
        const size_t bytes = arena_bytes(map, shape, demands);

        const Deal dealt = deal(map, base, bytes, shape, demands);
        ASSERT_TRUE(dealt.complete) << trial;
        std::multiset<size_t> starts;
        for (size_t core = 0; core < demands.size(); ++core) {
            ASSERT_EQ(dealt.offsets[core].size(), demands[core].objects);
            for (const size_t offset : dealt.offsets[core]) {
                ASSERT_EQ((base + offset + shape.hot_byte) / 64 % slices, demands[core].slice);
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

std::vector<rte_mbuf *> drain(rte_mempool *pool) {
    std::vector<rte_mbuf *> mbufs;
    while (rte_mbuf *mbuf = rte_pktmbuf_alloc(pool))
        mbufs.push_back(mbuf);
    std::sort(mbufs.begin(), mbufs.end());
    return mbufs;
}

PoolRequest request_for(std::map<unsigned, size_t> mbufs_by_cpu, Placement placement) {
    PoolRequest request;
    request.mbufs_by_cpu = std::move(mbufs_by_cpu);
    request.placement = placement;
    return request;
}

TEST(PoolSet, EveryMbufIsStockAndPlacedForItsCore) {
    SliceMap map = SliceMap::simulated(8, {1, 6});
    const MbufPool reference(
        rte_pktmbuf_pool_create("reference", 1, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY));
    const rte_mbuf *stock = drain(reference.get()).at(0);
    for (const auto &[placement, offset, turn] : {std::tuple{Placement::nearest, 0U, 0U},
                                                  {Placement::nearest, 64U, 0U},
                                                  {Placement::farthest, 0U, 4U}}) {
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
    EXPECT_EQ(span(PoolSet(request_for({{0, 4096}}, Placement::stock), map).pool(0)), dpdk_span);
    EXPECT_LE(PoolSet(request_for({{0, 4096}}, Placement::nearest), map).bytes(),
              dpdk_span * 115 / 100);
}

TEST(PoolSet, WithoutSlicesItFallsBackVisibly) {
    SliceMap map(SliceMap::Method::none, {{0, {}}});
    const PoolSet pools(request_for({{0, 64}}, Placement::nearest), map);
    EXPECT_EQ(pools.placement(), Placement::stock);
    EXPECT_TRUE(mentions(pools.reason(), "no slices"));
}

TEST(PoolSet, APerLineMapPlacesByItsSurvey) {
    const unsigned cpu = allowed_cpus().front();
    SliceMap map(SliceMap::Method::lines, {{cpu, std::vector<double>(8)}});
    const PoolSet pools(request_for({{cpu, 200}}, Placement::farthest), map);
    const std::vector<rte_mbuf *> mbufs = drain(pools.pool(cpu));
    ASSERT_EQ(mbufs.size(), 200U);
    for (rte_mbuf *mbuf : mbufs)
        ASSERT_EQ(map.slice_of(cpu, rte_pktmbuf_mtod(mbuf, void *)), 7U);
    EXPECT_EQ(map.slice_of(cpu, &map), SliceMap::unknown);
}

TEST(PoolSet, TooLittleMemoryGivesBothAmounts) {
    SliceMap map = SliceMap::simulated(8, {0});
    const std::string message = error_of([&] {
        PoolSet(request_for({{0, 409'500}}, Placement::nearest), map);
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
    EXPECT_GE(seen.size(), PostedBuffers::capacity);
    EXPECT_EQ(rte_mempool_avail_count(pool.get()), 2048U);
}

} // namespace
} // namespace nearslice
