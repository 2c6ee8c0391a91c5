// Here for the sanitizers, which are what would show a read before the start of a table.
#include "pool/pool_set.hh"
#include "support.hh"

namespace nearslice {
namespace {

TEST(MovablePool, LeavesTheMbufsOfOtherPoolsAlone) {
    const MbufPool above = make_dpdk_pool({}, 64, SOCKET_ID_ANY);
    SliceMap map = SliceMap::simulated(8, {0});
    PoolRequest request;
    request.mbufs_by_cpu[0] = 100;
    request.placement = {Placement::nearest};
    request.drift = Drift::on;
    const PoolSet pools(request, map);
    const MbufPool below = make_dpdk_pool({}, 64, SOCKET_ID_ANY);
    pools.move_to({Placement::listed, 1, 0b10000});
    for (int poll = 0; poll < 10; ++poll)
        pools.director(0)->poll(nullptr, 0);

    for (rte_mempool *other : {above.get(), below.get()}) {
        std::array<rte_mbuf *, 32> mbufs{};
        ASSERT_EQ(rte_pktmbuf_alloc_bulk(other, mbufs.data(), mbufs.size()), 0);
        pools.director(0)->poll(mbufs.data(), mbufs.size());
        rte_pktmbuf_free_bulk(mbufs.data(), mbufs.size());
        EXPECT_TRUE(rte_mempool_full(other));
    }
}

} // namespace
} // namespace nearslice
