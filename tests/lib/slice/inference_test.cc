#include "base/statistics.hh"
#include "slice/inference.hh"

#include <gtest/gtest.h>

namespace nearslice {
namespace {

OffsetProfile noisy_profile(const std::vector<double> &slices, Random &random) {
    OffsetProfile profile;
    for (size_t line = 0; line < 64; ++line)
        profile.push_back(slices[line % slices.size()] + random.fraction());
    profile[0] += 100; // as on a busy host
    return profile;
}

TEST(Inference, FindsEachPeriodAndItsLatenciesThroughNoise) {
    Random random(6);
    for (int trial = 0; trial < 200; ++trial) {
        const unsigned period = 2U << trial % 4;
        std::vector<double> slices;
        for (unsigned slice = 0; slice < period; ++slice)
            slices.push_back(40 + 20.0 * slice / period);
        random.shuffle(slices);
        const OffsetProfile profile = noisy_profile(slices, random);
        ASSERT_EQ(find_period({profile}), period) << trial;
        const std::vector<double> latencies = fold_profile(profile, period);
        for (unsigned slice = 0; slice < period; ++slice)
            ASSERT_NEAR(latencies[slice], slices[slice] + 0.5, 0.5);
    }
}

TEST(Inference, ASymmetricCoreDoesNotHideSlicesFromTheOthers) {
    Random random(7);
    EXPECT_EQ(
        find_period({noisy_profile({40, 50}, random), noisy_profile({40, 45, 55, 50}, random)}),
        4U);
}

TEST(Inference, AUniformCacheHasNoPeriod) {
    Random random(8);
    for (int trial = 0; trial < 200; ++trial)
        ASSERT_EQ(find_period({noisy_profile({20}, random)}), 0U);
}

} // namespace
} // namespace nearslice
