#include "pool/pool_set.hh"
#include "slice/probe.hh"
#include "slice/profile.hh"
#include "slice/simulated_machine.hh"
#include "support.hh"

namespace nearslice {
namespace {

SliceFunction builtin(const char *name) {
    return load_profile(name).function.value();
}

SimulatedMachine bare_metal(SliceFunction truth) {
    SimulatedMachine machine(std::move(truth));
    machine.guest = false;
    return machine;
}

std::string all_notes(const SliceMap &map) {
    return std::accumulate(map.origin().notes.begin(), map.origin().notes.end(), std::string());
}

/// The share of a fresh region's lines that the map puts in their true slice.
double agreement(SimulatedMachine &machine, SliceMap &map) {
    const Pages pages(4 << 20);
    map.classify(0, pages.region());
    size_t right = 0;
    for (size_t at = 0; at < pages.region().bytes; at += line_bytes)
        right += map.slice_of(0, pages.as<char>() + at) == machine.slice_of(pages.as<char>() + at);
    map.forget(pages.region());
    return static_cast<double>(right) / (4 << 14);
}

TEST(Timing, FindsTheNearestLinesOfEveryPublishedFunctionInAGuest) {
    for (const SliceFunction &truth : published_functions()) {
        SimulatedMachine machine(truth);
        machine.become_xeon();
        const unsigned cpu = truth.slices / 3 * 4 + 3;
        SliceMap map = probe_slices(machine, {cpu});
        ASSERT_EQ(map.method(), Method::lines) << truth.name;
        const Pages pages(512 << 10);
        map.classify(cpu, pages.region());

        std::vector<double> latencies;
        for (unsigned slice = 0; slice < truth.slices; ++slice)
            latencies.push_back(machine.latency(cpu, slice));
        const std::vector<unsigned> order = nearest_first(latencies);
        const auto quarter_end = order.begin() + std::max(truth.slices / 4, 1U);
        double called = 0, in_quarter = 0, truly_nearest = 0, found = 0;
        for (size_t at = 0; at < pages.region().bytes; at += line_bytes) {
            const bool is_called = map.slice_of(cpu, pages.as<char>() + at) == map.order(cpu)[0];
            const unsigned slice = machine.slice_of(pages.as<char>() + at);
            called += is_called;
            in_quarter += is_called && std::find(order.begin(), quarter_end, slice) != quarter_end;
            truly_nearest += slice == order[0];
            found += is_called && slice == order[0];
        }
        EXPECT_GE(in_quarter / called, 0.95) << truth.name;
        EXPECT_GE(found / truly_nearest, 0.8) << truth.name;
    }
}

TEST(Timing, ReportsNoSlicesOnAUniformCacheEvenAsRootOnBareMetal) {
    for (const bool guest : {true, false}) {
        SimulatedMachine machine(builtin("intel-16"));
        machine.cycles_per_hop = 0;
        machine.guest = guest;
        const SliceMap map = probe_slices(machine, {0, 1});
        EXPECT_EQ(map.method(), Method::none);
        EXPECT_EQ(map.slices(), 0U);
    }
}

TEST(Timing, FindsAPeriodWhereThereIsOne) {
    SimulatedMachine machine({"low bits", 16, 39, {0x40, 0x80, 0x100, 0x200}, {}, 0, {}});
    const SliceMap map = probe_slices(machine, {2, 9});
    EXPECT_EQ(map.method(), Method::period);
    EXPECT_EQ(map.slices(), 16U);
    EXPECT_EQ(map.order(9).front(), 9U);
}

TEST(KnownFunctions, TimingPicksTheRightOneAndMeasuresEachOrder) {
    for (const SliceFunction &truth : builtin_functions()) {
        SimulatedMachine machine = bare_metal(truth);
        machine.become_xeon();
        SliceMap map = probe_slices(machine, {0, 6});
        ASSERT_EQ(map.method(), Method::function) << truth.name << all_notes(map);
        EXPECT_EQ(map.origin().function->name, truth.name);
        EXPECT_EQ(map.order(6).front(), 1U) << truth.name;
        EXPECT_EQ(agreement(machine, map), 1);
    }
}

TEST(KnownFunctions, AreRuledOutByAGuestHiddenFramesRangeOrAnotherHash) {
    const auto notes_with = [](const std::function<void(SimulatedMachine &)> &change) {
        SimulatedMachine machine = bare_metal(builtin("intel-4"));
        change(machine);
        const SliceMap map = probe_slices(machine, {0}, Source::function);
        EXPECT_EQ(map.method(), Method::lines);
        return map.origin().fallback;
    };
    EXPECT_TRUE(mentions(notes_with([](auto &machine) { machine.guest = true; }), "a guest"));
    EXPECT_TRUE(mentions(notes_with([](auto &machine) { machine.root = false; }), "hidden"));
    EXPECT_TRUE(mentions(notes_with([](auto &machine) { machine.lowest_frame = 1ULL << 40; }),
                         "address range"));
    EXPECT_TRUE(
        mentions(notes_with([](auto &machine) {
                     machine = bare_metal({"other", 4, 39, {0x5b5f575440, 0x123457080}, {}, 0, {}});
                 }),
                 "does not bear it out"));
}

TEST(KnownFunctions, PoolsOutOfRangeFallBackToTimingVisibly) {
    SimulatedMachine machine = bare_metal(builtin("intel-4"));
    SliceMap map = probe_slices(machine, {0});
    machine.lowest_frame = 1ULL << 40;
    PoolRequest request;
    request.mbufs_by_cpu[0] = 100;
    request.placement = {Placement::nearest};
    const PoolSet pools(request, map);
    EXPECT_EQ(map.method(), Method::lines);
    EXPECT_TRUE(mentions(map.origin().fallback, "outside the address range"));
    int nearest = 0;
    while (rte_mbuf *mbuf = rte_pktmbuf_alloc(pools.pool(0)))
        nearest += machine.slice_of(rte_pktmbuf_mtod(mbuf, char *)) == 0;
    EXPECT_GE(nearest, 95);
}

TEST(Counters, RecoverEveryPublishedFunctionThroughNoise) {
    for (const SliceFunction &truth : published_functions()) {
        SimulatedMachine machine = bare_metal(truth);
        machine.has_counters = true;
        machine.become_xeon();
        SliceMap map = probe_slices(machine, {0}, Source::counters);
        ASSERT_EQ(map.method(), Method::counters) << truth.name << all_notes(map);
        for (const uint64_t lowest_frame : {0ULL, 3ULL << 34}) {
            machine.lowest_frame = lowest_frame;
            EXPECT_EQ(agreement(machine, map), 1) << truth.name;
        }
        EXPECT_EQ(map.method(), Method::counters) << truth.name;
    }
}

TEST(Counters, AreUsedWhenNoKnownFunctionFits) {
    SimulatedMachine machine = bare_metal({"other", 4, 39, {0x5b5f575440, 0x123457080}, {}, 0, {}});
    machine.has_counters = true;
    SliceMap map = probe_slices(machine, {0});
    EXPECT_EQ(map.method(), Method::counters);
    EXPECT_EQ(agreement(machine, map), 1);
}

/// A table of 24 slices, made up in the form of Intel's.
SliceFunction with_24_slices() {
    Random random(3);
    SliceFunction function{"24 slices", 24, 39, {}, {}, 0, {}};
    for (int bit = 0; bit < 9; ++bit)
        function.masks.push_back(random.below(1 << 24) << 15);
    for (unsigned index = 0; index < 512; ++index)
        function.sequence.push_back(index % function.slices);
    random.shuffle(function.sequence);
    return function;
}

/// Places a pool for each CPU, and returns the least share of a pool that is truly nearest.
double place(SimulatedMachine &machine, SliceMap &map, const Cpus &cpus, size_t mbufs) {
    PoolRequest request;
    for (const unsigned cpu : cpus)
        request.mbufs_by_cpu[cpu] = mbufs;
    request.placement = {Placement::nearest};
    const PoolSet pools(request, map);
    double least = 1;
    for (const unsigned cpu : cpus)
        machine.run_on(cpu, [&] {
            double nearest = 0;
            while (rte_mbuf *mbuf = rte_pktmbuf_alloc(pools.pool(cpu)))
                nearest +=
                    machine.latency(cpu, machine.slice_of(rte_pktmbuf_mtod(mbuf, char *))) == 70;
            least = std::min(least, nearest / static_cast<double>(mbufs));
        });
    return least;
}

TEST(Counters, PlaceEightCoresOnTwentyFourSlicesOfTheSecondSocketWithinTwentySeconds) {
    SimulatedMachine machine = bare_metal(with_24_slices());
    machine.become_xeon();
    machine.has_counters = true;
    const Cpus cpus = {3, 7, 11, 15, 19, 23, 27, 31};
    SliceMap map = probe_and_verify(machine, cpus).map;
    EXPECT_EQ(place(machine, map, cpus, 4096), 1);
    EXPECT_EQ(map.method(), Method::counters) << all_notes(map);
    EXPECT_EQ(map.slices(), 24U);
    EXPECT_LT(machine.seconds, 20);
    RecordProperty("simulated_seconds", concat(machine.seconds));
}

TEST(Counters, ServeEveryNodeAndFromAProfileOfAnother) {
    const std::string cache = concat(testing::TempDir(), "nearslice-nodes-", getpid());
    setenv("XDG_CACHE_HOME", cache.c_str(), 1);
    SimulatedMachine machine = bare_metal(with_24_slices());
    machine.become_xeon();
    EXPECT_EQ(select_map(machine, {0}).method(), Method::lines);

    machine.has_counters = true;
    EXPECT_EQ(select_map(machine, {0, 1, 2}).method(), Method::counters);
    SliceMap cached = select_map(machine, {7});
    EXPECT_TRUE(cached.origin().from_profile);
    EXPECT_EQ(place(machine, cached, {7}, 500), 1);
    std::filesystem::remove_all(cache);
}

TEST(Counters, TakeOverFromAKnownFunctionWhereItsRangeEnds) {
    SliceFunction truth = builtin("intel-8-xeon");
    truth.masks[1] |= 1ULL << 40;
    SimulatedMachine machine = bare_metal(truth);
    machine.has_counters = true;
    SliceMap map = probe_slices(machine, {0});
    ASSERT_EQ(map.method(), Method::function);
    machine.lowest_frame = 1ULL << 40;
    EXPECT_EQ(place(machine, map, {0}, 500), 1);
    EXPECT_EQ(map.method(), Method::counters);
}

TEST(KnownFunctions, AfterAFallbackEachCoreTimesOnlyItsOwnPool) {
    const Cpus cpus = {0, 1, 2, 3};
    const auto lines_timed = [&](Source source) {
        SimulatedMachine machine = bare_metal(builtin("intel-4"));
        SliceMap map = probe_slices(machine, cpus, source);
        if (source == Source::function)
            machine.timed_lines = 0;
        machine.lowest_frame = 1ULL << 40;
        EXPECT_GE(place(machine, map, cpus, 150), 0.95);
        return static_cast<double>(machine.timed_lines);
    };
    EXPECT_NEAR(lines_timed(Source::function) / lines_timed(Source::per_line), 1, 0.05);
}

TEST(KnownFunctions, AreTakenUnconfirmedOnlyIfTheUserInsists) {
    SimulatedMachine machine(builtin("intel-4"));
    machine.cycles_per_hop = 0;
    SliceMap map = select_map(machine, {0}, {Source::automatic, "intel-4", true});
    EXPECT_EQ(map.method(), Method::assumed);
    EXPECT_EQ(agreement(machine, map), 1);
    EXPECT_EQ(select_map(machine, {0}, {Source::per_line, "intel-4"}).method(), Method::none);
}

TEST(Probe, SiblingsShareOneMeasurement) {
    SimulatedMachine machine(builtin("intel-8-xeon"));
    machine.threads_per_core = 2;
    probe_slices(machine, {0, 2}, Source::per_line);
    const size_t for_two_cores = std::exchange(machine.timed_lines, 0);
    const SliceMap map = probe_slices(machine, {0, 1, 2, 3}, Source::per_line);
    EXPECT_EQ(machine.timed_lines, for_two_cores);
    EXPECT_EQ(map.latencies().at(2), map.latencies().at(3));
}

TEST(Profiles, AreCachedRecheckedAndReplacedWhenTheyFail) {
    const std::string cache = concat(testing::TempDir(), "nearslice-cache-", getpid());
    setenv("XDG_CACHE_HOME", cache.c_str(), 1);
    SimulatedMachine machine = bare_metal({"other", 4, 39, {0x5b5f575440, 0x123457080}, {}, 0, {}});
    machine.has_counters = true;
    EXPECT_FALSE(select_map(machine, {0}).origin().from_profile);

    SliceMap cached = select_map(machine, {0, 1});
    EXPECT_TRUE(cached.origin().from_profile);
    EXPECT_EQ(agreement(machine, cached), 1);
    EXPECT_EQ(cached.order(1).front(), 1U);

    machine = bare_metal(builtin("intel-6"));
    const SliceMap replaced = select_map(machine, {0});
    EXPECT_EQ(replaced.slices(), 6U);
    EXPECT_TRUE(mentions(all_notes(replaced), "cached profile was replaced"));

    const std::string path = cache + "/nearslice/simulated.v1.json";
    machine.name = "elsewhere";
    EXPECT_TRUE(mentions(error_of([&] {
                             select_map(machine, {0}, {Source::automatic, path});
                         }),
                         "of another machine"));
    EXPECT_TRUE(
        mentions(select_map(machine, {0}, {Source::automatic, "intel-10"}).origin().fallback,
                 "profile intel-10 was not used"));
    std::filesystem::remove_all(cache);
}

TEST(Profiles, SlicesThatAreHiddenForAWhileStayInTheCache) {
    const std::string cache = concat(testing::TempDir(), "nearslice-hidden-", getpid());
    setenv("XDG_CACHE_HOME", cache.c_str(), 1);
    SimulatedMachine machine({"in a page", 8, 39, {0x40, 0x80, 0x100}, {}, 0, {}});
    EXPECT_EQ(select_map(machine, {0}).slices(), 8U);
    machine.cycles_per_hop = 0;
    EXPECT_EQ(select_map(machine, {0}).slices(), 0U);
    EXPECT_FALSE(known_to_lack_slices(machine));
    std::filesystem::remove_all(cache);
}

TEST(Profiles, AMapThatReadsSlowerIsNeitherUsedNorCached) {
    struct MovedMachine : SimulatedMachine {
        using SimulatedMachine::SimulatedMachine;
        Verification verify(SliceMap &map, unsigned cpu) override {
            return cpu == 1 ? Verification{-21, {}} : SimulatedMachine::verify(map, cpu);
        }
    } machine(builtin("intel-4"));
    machine.guest = false;
    const std::string cache = concat(testing::TempDir(), "nearslice-refuted-", getpid());
    setenv("XDG_CACHE_HOME", cache.c_str(), 1);

    const SliceMap refuted = select_map(machine, {0, 1});
    EXPECT_EQ(refuted.method(), Method::none);
    EXPECT_TRUE(mentions(refuted.origin().fallback, "-21% on CPU 1"));
    EXPECT_FALSE(std::filesystem::exists(cache));

    EXPECT_EQ(select_map(machine, {0}).slices(), 4U);
    EXPECT_TRUE(std::filesystem::remove_all(cache));
}

} // namespace
} // namespace nearslice
