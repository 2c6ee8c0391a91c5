// The stall watch, with a clock and a kernel that the test supplies.
#include "loadgen/stall_watch.hh"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

namespace nearslice {
namespace {

constexpr uint64_t ms = 1'000'000;

struct StallWatchTest : testing::Test {
    StallWatchTest() { watch.start(ms); }

    uint64_t counted(const char *name) const {
        return nlohmann::json::parse(summary(watch).dump()).at(name);
    }

    ThreadUsage usage{};
    StallWatch watch{[this] { return usage; }};
};

TEST_F(StallWatchTest, AGapInOurOwnCodeIsAStallUntilTheBacklogHasCleared) {
    watch.after_own_work(ms + 1000);
    EXPECT_EQ(watch.disturbed_until_ns(), 0);
    watch.after_own_work(3 * ms + 1000);
    watch.after_own_work(3 * ms + 2000);
    EXPECT_EQ(watch.disturbed_until_ns(), UINT64_MAX);
    watch.idle();
    EXPECT_GT(watch.disturbed_until_ns(), 3 * ms + 2000);
    EXPECT_LT(watch.disturbed_until_ns(), 4 * ms);
    EXPECT_EQ(counted("stalled_ns"), 2 * ms);
    EXPECT_EQ(counted("preempted_ns"), 0);
}

TEST_F(StallWatchTest, AChainThatComputesForLongIsNotStalled) {
    usage.running_ns = 5 * ms;
    EXPECT_FALSE(watch.after_chain(6 * ms));
    EXPECT_EQ(watch.disturbed_until_ns(), 0);
}

TEST_F(StallWatchTest, AChainThatSleepsIsNotStalled) {
    usage.sleeps = 1;
    EXPECT_FALSE(watch.after_chain(6 * ms));
    EXPECT_EQ(counted("stalls"), 0);
}

TEST_F(StallWatchTest, AChainThatIsPreemptedIsStalled) {
    usage = {ms, 0, 1};
    EXPECT_TRUE(watch.after_chain(6 * ms));
    EXPECT_EQ(counted("preempted_ns"), 4 * ms);
}

} // namespace
} // namespace nearslice
