#include "a4/policy.hh"
#include "base/statistics.hh"
#include "support.hh"

#include <regex>

namespace nearslice {
namespace {

/// Workloads whose counts depend only on the ways that they and the others have.
struct A4World {
    struct Behaviour {
        bool present = true;
        double hits = 0.9;  ///< with enough ways to itself
        unsigned needs = 0; ///< that no low priority may have
        double mlc_hits = 0.5;
        double io_bytes = 0;
        unsigned io_needs = 0; ///< with fewer ways its throughput halves
    };

    CatCapabilities capabilities;
    std::vector<A4Workload> workloads;
    std::vector<Behaviour> behaviours;
    A4Policy policy;
    std::string failure;
    std::string log;

    A4World(const CatCapabilities &machine, const std::vector<A4Workload> &all,
            std::vector<Behaviour> how, A4Settings settings = {})
        : capabilities(machine), workloads(all), behaviours(std::move(how)),
          policy(machine, settings, all) {}

    WayMask ways(size_t i) const {
        const A4Allocation now = policy.allocation();
        return now.workloads[i].zone < 0 ? capabilities.all() : now.zones[now.workloads[i].zone];
    }

    void run(unsigned steps) {
        for (; steps > 0; --steps) {
            const A4Allocation now = policy.allocation();
            const unsigned spare =
                capabilities.ways - __builtin_popcountll(now.zones[A4Policy::low_zone]);
            A4Sample sample{failure, {}, 1000, 0, 1000};
            for (size_t i = 0; i < workloads.size(); ++i) {
                const Behaviour &one = behaviours[i];
                const auto count = [](double share) { return static_cast<uint64_t>(1e6 * share); };
                const double hits = one.hits / (workloads[i].high && spare < one.needs ? 2 : 1);
                const bool starved = __builtin_popcountll(ways(i)) < static_cast<int>(one.io_needs);
                sample.workloads.push_back({one.present, count(one.mlc_hits),
                                            count(1 - one.mlc_hits), count(hits), count(1 - hits),
                                            count(one.io_bytes / (starved ? 2 : 1))});
                if (one.present && workloads[i].io == IoKind::storage && now.workloads[i].dca)
                    sample.dca_misses += count(one.io_bytes);
            }
            for (const std::string &decision : policy.step(sample))
                log += decision + '\n';
        }
    }

    void assign() {
        run(3);
        for (unsigned left = 500; !policy.settled() && left > 0; --left)
            run(1);
        ASSERT_TRUE(policy.settled()) << log;
        run(3);
    }
};

const CatCapabilities skylake{11, 1, false, 0x600};

TEST(A4, FollowsFigure10OfThePaper) {
    A4World world(skylake,
                  {{"high", true},
                   {"low"},
                   {"net", true, IoKind::network},
                   {"disk", true, IoKind::storage},
                   {"stream"}},
                  {{true, 0.9, 6},
                   {},
                   {false, 0.9, 0, 0.5, 1},
                   {false, 0.1, 0, 0.5, 2},
                   {false, 0.02, 0, 0.02}});
    const auto masks = [&](std::initializer_list<size_t> which) {
        std::vector<WayMask> found;
        for (const size_t i : which)
            found.push_back(world.ways(i));
        return found;
    };
    using Masks = std::vector<WayMask>;
    world.run(1);
    EXPECT_EQ(masks({0, 1}), (Masks{0x7ff, 0x003}));
    world.run(4);
    EXPECT_EQ(world.ways(1), 0x00fU); // a way every two samples
    world.assign();
    EXPECT_EQ(world.ways(1), 0x01fU);

    world.behaviours[2].present = true;
    world.run(1);
    EXPECT_EQ(masks({0, 1, 2}), (Masks{0x1ff, 0x00c, 0x7ff}));
    world.behaviours[3].present = world.behaviours[4].present = true;
    world.assign();
    EXPECT_EQ(masks({1, 3, 4}), (Masks{0x07c, 0x004, 0x004}));
    EXPECT_FALSE(world.policy.allocation().workloads[3].dca);

    std::string widths;
    for (int step = 0; step < 22; ++step, world.run(1))
        widths += concat(__builtin_popcountll(world.ways(1)));
    EXPECT_TRUE(std::regex_match(widths, std::regex("5*25{10}25*"))) << widths;

    world.behaviours[3] = {true, 0.9, 0, 0.5, 0.1};
    world.behaviours[4].hits = 0.5;
    world.behaviours[0].needs = 8;
    world.run(15);
    world.assign();
    EXPECT_EQ(masks({1, 3, 4}), (Masks{0x01c, 0x7ff, 0x01c}));
    EXPECT_TRUE(world.policy.allocation().workloads[3].dca);
}

TEST(A4, ShrinkingStopsWhereStorageWouldSuffer) {
    A4World world(skylake, {{"net", true, IoKind::network}, {"disk", false, IoKind::storage}},
                  {{}, {true, 0.1, 0, 0.5, 2, 3}});
    world.assign();
    EXPECT_EQ(world.ways(1), 0x01cU);
}

TEST(A4, StorageThatChangesDuringTheSearchIsRestored) {
    A4World world(skylake, {{"net", true, IoKind::network}, {"disk", false, IoKind::storage}},
                  {{true, 0.9, 0, 0.5, 1}, {true, 0.1, 0, 0.5, 2}});
    world.run(8);
    EXPECT_FALSE(world.policy.allocation().workloads[1].dca);
    world.behaviours[1].io_bytes = 0.3;
    world.run(50);
    EXPECT_TRUE(world.policy.allocation().workloads[1].dca);
}

TEST(A4, OnlyTheRevertFindsAPhaseThatHidesInTheStableRate) {
    A4World world(skylake, {{"high", true}, {"low"}}, {{true, 0.45}, {}});
    world.assign();
    world.behaviours[0] = {true, 0.9, 7};
    world.run(10);
    world.assign();
    EXPECT_TRUE(mentions(world.log, "there high now hits 90%"));
    EXPECT_EQ(world.ways(1), 0x00fU);
}

TEST(A4, AFailedReadHoldsTheAllocation) {
    A4World world(skylake, {{"high", true}, {"low"}}, {{}, {}});
    world.run(6);
    const WayMask before = world.ways(1);
    world.failure = "no counter";
    world.behaviours[0].hits = 0;
    world.run(30);
    EXPECT_EQ(world.ways(1), before);
    EXPECT_TRUE(mentions(world.log, "holding the allocation: no counter"));
}

TEST(A4, NeverBreaksARuleAndAlwaysSettles) {
    for (uint64_t seed = 0; seed < 300; ++seed) {
        Random random(seed);
        const unsigned ways = random.between(8, 20);
        const WayMask dca = way_run(ways - 3, 3) & ~way_run(ways - 3, random.below(2));
        const CatCapabilities capabilities{ways, random.between(1, 2), false,
                                           dca | random.below(2)};
        std::vector<A4Workload> workloads(random.between(1, 6));
        for (A4Workload &one : workloads)
            one = {"w", random.below(2) == 1, static_cast<IoKind>(random.below(3)),
                   random.below(4) > 0};
        A4Settings settings;
        settings.stage = static_cast<A4Stage>(random.between(3, 5));
        A4World world(capabilities, workloads, std::vector<A4World::Behaviour>(workloads.size()),
                      settings);

        for (int step = 0; step < 150; ++step) {
            if (random.below(6) == 0)
                world.behaviours[random.below(workloads.size())] = {
                    random.below(4) > 0,     std::pow(random.fraction(), 3),
                    random.between(0, ways), std::pow(random.fraction(), 3),
                    random.fraction(),       random.between(0, 2)};
            world.failure = random.below(10) ? "" : "failed";
            world.run(1);
            bool high_io = false;
            for (size_t i = 0; i < workloads.size(); ++i)
                high_io |= world.behaviours[i].present && workloads[i].high &&
                           workloads[i].io != IoKind::none;
            for (WayMask mask : world.policy.allocation().zones) {
                ASSERT_TRUE(mask > 0 && mask >> ways == 0) << seed;
                mask /= mask & -mask;
                ASSERT_TRUE(mask + 1 >= 1U << capabilities.min_ways && (mask & (mask + 1)) == 0)
                    << seed;
            }
            for (size_t i = 0; i < workloads.size(); ++i)
                ASSERT_FALSE(high_io && world.behaviours[i].present && !workloads[i].high &&
                             world.ways(i) & (dca | 3))
                    << seed;
        }
        world.failure.clear();
        world.run(250);
        for (int step = 0; step < 50; ++step, world.run(1))
            ASSERT_TRUE(world.policy.settled()) << seed << '\n'
                                                << world.log.substr(world.log.size() - 1500);
    }
}

} // namespace
} // namespace nearslice
