#include "loadgen/mbuf_source.hh"
#include "pool/pool_report.hh"
#include "support.hh"

#include <deque>
#include <set>

namespace nearslice {
namespace {

constexpr size_t pool_size = 1200;

PoolRequest request_for_auto() {
    PoolRequest request;
    request.mbufs_by_cpu[0] = pool_size;
    request.drift = Drift::on;
    request.lap = 256;
    return request;
}

/// A receive ring on a core that is never idle, on a test clock. A packet's cost depends only on
/// the address of its header.
struct BusyCore {
    BusyCore() {
        while (ring.size() < 128)
            ring.push_back(rte_pktmbuf_alloc(pools.pool(0)));
    }

    ~BusyCore() {
        for (rte_mbuf *mbuf : ring)
            rte_pktmbuf_free(mbuf);
    }

    /// Returns the slices of the packets.
    std::set<unsigned> receive(unsigned bursts) {
        std::set<unsigned> slices;
        for (std::array<rte_mbuf *, 4> burst{}; bursts > 0; --bursts) {
            for (rte_mbuf *&mbuf : burst) {
                mbuf = ring.front();
                ring.pop_front();
                ring.push_back(rte_pktmbuf_alloc(pools.pool(0)));
                if (!ring.back())
                    throw std::runtime_error("the pool ran dry");
            }
            pools.director(0)->poll(burst.data(), burst.size());
            for (rte_mbuf *mbuf : burst) {
                now_ns +=
                    slice_ns[*slices.insert(rte_pktmbuf_mtod(mbuf, uintptr_t) / 64 % 8).first];
                rte_pktmbuf_free(mbuf);
            }
        }
        return slices;
    }

    std::string choice_after_trial() {
        const auto trials = [&] { return pools.director(0)->trial()->standing().trials; };
        for (const uint64_t before = trials(); trials() == before;)
            receive(100);
        receive(1000);
        return pools.placement().name();
    }

    uint64_t now_ns = 1;
    std::array<unsigned, 8> slice_ns = {100, 104, 108, 112, 116, 112, 108, 104};
    SliceMap map = SliceMap::simulated(8, {0});
    PoolSet pools{request_for_auto(), map, Clock(&now_ns)};
    std::deque<rte_mbuf *> ring;
};

TEST(Director, ChoosesByWhatTheHeadersCostAndTriesAgain) {
    BusyCore core;
    EXPECT_EQ(core.choice_after_trial(), "nearest");
    EXPECT_EQ(core.receive(500), std::set{0U});
    // The mean of the slices' costs is 108.
    EXPECT_TRUE(mentions(trial_lines(core.pools), "cpu 0 nearest gain +7.4% ("));

    core.slice_ns[0] = 200;
    core.now_ns += 3600 * ns_per_second;
    EXPECT_EQ(core.choice_after_trial(), "stock");
    EXPECT_EQ(core.receive(500).size(), 8U);
}

TEST(Director, TriesAgainSoonerWhenTheCoreHasMoved) {
    BusyCore core;
    core.slice_ns.fill(100);
    ASSERT_EQ(core.choice_after_trial(), "stock");
    core.now_ns += 5 * ns_per_second;
    core.receive(1000);
    ASSERT_FALSE(core.pools.director(0)->trial()->running());

    core.slice_ns[5] = 90;
    core.pools.move_to(Placement::parse("slices:5"));
    core.receive(1000);
    ASSERT_TRUE(core.pools.director(0)->trial()->running());
    EXPECT_NE(core.choice_after_trial(), "stock");
    EXPECT_EQ(members(core.pools.target(0).current()), std::vector{5U});
}

TEST(Director, SwitchingLosesNoMbuf) {
    BusyCore core;
    for (const char *layout : {"nearest-half", "stock", "nearest", "nearest-half"}) {
        core.pools.pin(layout);
        core.receive(400);
        EXPECT_EQ(core.receive(400).size(), layout == std::string("stock")     ? 8U
                                            : layout == std::string("nearest") ? 1U
                                                                               : 4U);
    }
    size_t free = 0;
    for (const PlacedPools &layout : core.pools.layouts())
        free += rte_mempool_avail_count(layout.pool(0));
    EXPECT_EQ(free + core.ring.size(), 3 * pool_size);
    EXPECT_TRUE(mentions(error_of([&] { core.pools.pin("farthest"); }),
                         "stock, nearest, nearest-half or auto"));
}

/// The ring is refilled 32 at a time while a packet is out, which mixes a pool up a little each
/// turn.
TEST(Director, TrialsLeaveThePoolsInOrder) {
    uint64_t now_ns = 1;
    SliceMap map = SliceMap::simulated(8, {0});
    const PoolSet pools(request_for_auto(), map, Clock(&now_ns));
    PostedBuffers ring(pools.pool(0), 128);
    const auto changes_of_stride = [&] {
        unsigned changes = 0;
        std::array<intptr_t, 2> before{};
        for (int packet = 0; packet < 1024; ++packet, now_ns += 100) {
            rte_mbuf *mbuf = ring.take();
            ring.refill();
            pools.director(0)->poll(&mbuf, 1);
            const auto address = reinterpret_cast<intptr_t>(mbuf);
            changes += address - before[1] != before[1] - before[0];
            before = {before[1], address};
            rte_pktmbuf_free(mbuf);
        }
        return changes;
    };
    while (pools.director(0)->trial()->running())
        changes_of_stride();
    changes_of_stride();
    // Each of the 32 refills brings two ends and the packet that was out.
    EXPECT_LE(changes_of_stride(), 32U * 5);
}

TEST(Director, TimesTheSlicesOnACoreThatIsNeverIdle) {
    SliceMap map(Method::period, SliceMap::simulated(8, {0}).latencies());
    PoolRequest request = request_for_auto();
    request.placement = {Placement::nearest};
    const PoolSet pools(request, map);
    rte_mbuf *mbuf = rte_pktmbuf_alloc(pools.pool(0));
    for (int poll = 0; poll < 2000; ++poll)
        pools.director(0)->poll(&mbuf, 1);
    EXPECT_GT(pools.director(0)->drift_cost(), 0);
}

/// A driver may register only the memory that its queue's pool lists.
TEST(PoolAlias, ListsTheMemoryOfEveryLayout) {
    BusyCore core;
    std::vector<Region> listed;
    rte_mempool_mem_iter(
        core.pools.pool(0),
        [](rte_mempool *, void *list, rte_mempool_memhdr *chunk, unsigned) {
            static_cast<std::vector<Region> *>(list)->push_back(
                {static_cast<char *>(chunk->addr), chunk->len});
        },
        &listed);
    for (const PlacedPools &layout : core.pools.layouts()) {
        const char *mbuf = layout.arena(0).base + page_bytes;
        EXPECT_TRUE(std::any_of(listed.begin(), listed.end(), [&](Region chunk) {
            return mbuf >= chunk.base && mbuf < chunk.base + chunk.bytes;
        }));
    }
}

TEST(PoolSet, AutoKeepsStockWhereNobodyCanWatchThePolls) {
    SliceMap map = SliceMap::simulated(8, {0});
    PoolRequest request = request_for_auto();
    request.why_unwatched = "another process polls the queues";
    const PoolSet pools(request, map);
    EXPECT_EQ(std::pair(pools.placement().name(), pools.layouts().size()),
              std::pair(std::string("stock"), size_t{1}));
    EXPECT_TRUE(mentions(pools.reason(), "another process"));
}

} // namespace
} // namespace nearslice
