// The parts that read the kernel's files, against fake ones; and the solver's limits.
#include "base/cpu.hh"
#include "base/statistics.hh"
#include "fake_sysfs.hh"
#include "slice/counters.hh"
#include "slice/machine.hh"
#include "slice/solver.hh"
#include "support.hh"

#include <map>

namespace nearslice {
namespace {

using Config = std::array<uint64_t, 3>;

TEST(Uncore, EncodesEachIntelGenerationsLookupEvent) {
    const std::string event = "config:0-7";
    const std::vector<std::tuple<const char *, std::map<std::string, std::string>, Config>> cases =
        {{"uncore_cbox_", {{"event", event}, {"umask", "config:8-15"}}, {0x8f34, 0, 0}},
         {"uncore_cbox_",
          {{"event", event}, {"umask", "config:8-15"}, {"filter_state", "config1:17-23"}},
          {0x1134, 0x7e0000, 0}},
         {"uncore_cha_",
          {{"event", event}, {"umask", "config:8-15"}, {"filter_state", "config1:17-26"}},
          {0x0334, 0x1e20000, 0}},
         {"uncore_cha_",
          {{"event", event}, {"umask", "config:8-15,32-57"}},
          {0x1bc10000ff34, 0, 0}}};
    for (const auto &[family, formats, expected] : cases) {
        const FakeSysfs sysfs;
        for (unsigned slice = 0; slice < 12; ++slice)
            sysfs.add_pmu(concat(family, slice), 20 + slice, formats);
        const std::vector<PerfEvent> events = find_uncore_events(sysfs.root);
        ASSERT_EQ(events.size(), 12U);
        EXPECT_EQ(events[10].type, 30U);
        EXPECT_EQ(events[10].config, expected);
    }
}

TEST(Uncore, SelectsEachAmdSliceWithAThreadMask) {
    const FakeSysfs sysfs;
    EXPECT_TRUE(mentions(error_of([&] { find_uncore_events(sysfs.root); }), "no counter"));
    sysfs.add_pmu("amd_l3", 11,
                  {{"event", "config:0-7"},
                   {"umask", "config:8-15"},
                   {"enallslices", "config:46"},
                   {"enallcores", "config:47"},
                   {"sliceid", "config:48-50"},
                   {"threadmask", "config:56-57"}});
    const std::vector<PerfEvent> events = find_uncore_events(sysfs.root);
    ASSERT_EQ(events.size(), 8U);
    EXPECT_EQ(events[5].config, (Config{0x030580000000ff04, 0, 0}));
}

TEST(Uncore, APollThatNeverStandsOutIsAnError) {
    struct Flooded : LookupCounters {
        std::vector<uint64_t> lookups(const char *, unsigned touches) override {
            return {touches, touches};
        }
    };
    EXPECT_TRUE(mentions(error_of([] { Flooded().poll(nullptr); }), "no counter stood out"));
}

TEST(Topology, ReadsSiblingsCachesAndNodes) {
    const FakeSysfs sysfs;
    sysfs.write("devices/system/cpu/cpu44/topology/thread_siblings_list", "12,44");
    sysfs.write("devices/system/cpu/cpu44/cache/index3/shared_cpu_list", "8-15,40-47");
    sysfs.write("devices/system/cpu/cpu44/node1/cpulist", "");
    const Topology topology(sysfs.root);
    EXPECT_EQ(std::tuple(topology.core_of(44), topology.llc_of(44), topology.node_of(44)),
              std::tuple(12U, 8U, 1));
    EXPECT_EQ(topology.core_of(3), 3U);
}

TEST(Topology, CountsTheHugePagesOfOneNode) {
    const FakeSysfs sysfs;
    sysfs.write("devices/system/node/node0/hugepages/hugepages-2048kB/free_hugepages", "900");
    sysfs.write("devices/system/node/node1/hugepages/hugepages-2048kB/free_hugepages", "3");
    sysfs.write("devices/system/node/node1/hugepages/hugepages-1048576kB/free_hugepages", "2");
    EXPECT_EQ(Topology(sysfs.root).free_huge_bytes(1), uint64_t{2054} << 20);
}

TEST(Pagemap, GivesFramesUnlessTheyAreZeroed) {
    const std::array<uint64_t, 3> entries = {0x8180000000001234, 0x8000000000000007,
                                             0x8000000000000000};
    const TempFile file(std::string(reinterpret_cast<const char *>(entries.data()), 24));
    EXPECT_EQ(read_frames(file.path, {nullptr, 2 * page_bytes}),
              (std::vector<uint64_t>{0x1234000, 0x7000}));
    EXPECT_TRUE(mentions(error_of([&] {
                             read_frames(file.path, {nullptr, 3 * page_bytes});
                         }),
                         "root"));
}

TEST(Solver, ClaimsOnlyTheAddressesThatItsSampleDecides) {
    const SliceFunction truth = builtin_functions()[2];
    const std::vector<uint64_t> extents = {0x340200000, 0x340600000, 0x1c0200000};
    const SliceFunction solved =
        solve_function([&](uint64_t at) { return truth.slice_of(at); }, 6, extents).value();
    unsigned covered = 0;
    for (uint64_t extent = 0; extent < 1ULL << 35; extent += huge_page_bytes)
        if (solved.covers(extent)) {
            ++covered;
            for (uint64_t at = extent; at < extent + huge_page_bytes; at += line_bytes)
                ASSERT_EQ(solved.slice_of(at), truth.slice_of(at));
        }
    EXPECT_EQ(covered, 4U); // the three, and their XOR
}

TEST(Solver, ExtendsAFunctionToSmallPagesAnywhere) {
    Random random(4);
    for (const SliceFunction &truth : builtin_functions()) {
        const auto oracle = [&](uint64_t at) { return truth.slice_of(at); };
        const SliceFunction solved = solve_function(oracle, truth.slices, {0x340200000}).value();
        std::vector<uint64_t> frames(200);
        for (uint64_t &frame : frames)
            frame = random.below(1 << 26) * page_bytes;
        const SliceFunction extended = extend_function(solved, oracle, frames).value();
        extended.validate();
        for (int i = 0; i < 2000; ++i) {
            const uint64_t address = random.below(1ULL << 38);
            ASSERT_TRUE(extended.covers(address));
            ASSERT_EQ(extended.slice_of(address), truth.slice_of(address)) << truth.name;
        }
        EXPECT_FALSE(extend_function(
            solved, [](uint64_t at) { return at / 64 % 1009 % 2; }, frames));
    }
}

TEST(Solver, TakesRenumberedCountersAndRefusesAnUnstructuredHash) {
    const SliceFunction truth = builtin_functions()[3];
    const std::vector<uint64_t> extents = {0x200000, 0x40400000, 0x7fe00000};
    const auto renumbered = [&](uint64_t at) { return (truth.slice_of(at) + 3) % 8; };
    EXPECT_EQ(solve_function(renumbered, 8, extents).value().slice_of(0x40400fc0),
              renumbered(0x40400fc0));
    EXPECT_FALSE(solve_function([](uint64_t at) { return at / 64 % 1009 % 8; }, 8, extents));
}

} // namespace
} // namespace nearslice
