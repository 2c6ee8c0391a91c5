#include "base/random.hh"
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

/// Lines of shuffled pages under the published hash of 8-slice Haswell (Maurice et al., RAID 2015).
std::vector<unsigned> hashed_slices(Random &random) {
    std::vector<unsigned> slices;
    for (int page = 0; page < 200; ++page)
        for (uint64_t address = random.below(1 << 24) << 12, line = 0; line < 64;
             ++line, address += 64)
            slices.push_back(__builtin_parityll(address & 0x1b5f575440) |
                             __builtin_parityll(address & 0x2eb5faa880) << 1 |
                             __builtin_parityll(address & 0x3cccc93100) << 2);
    return slices;
}

std::vector<double> timed(const std::vector<unsigned> &slices, double step, Random &random) {
    std::vector<double> latencies;
    for (size_t line = 0; line < slices.size(); ++line) {
        const auto page_effect = static_cast<double>(line / 64 % 5 * 10);
        latencies.push_back(40 + step * slices[line] + page_effect + 3 * random.fraction());
    }
    return latencies;
}

TEST(Inference, BandsFindTheNearestSliceOfAHashedCache) {
    Random random(9);
    const std::vector<unsigned> slices = hashed_slices(random);
    const std::vector<uint8_t> bands = band_lines(timed(slices, 3, random));
    for (size_t line = 0; line < slices.size(); ++line)
        ASSERT_EQ(bands[line], slices[line]);
    EXPECT_TRUE(bands_differ(band_latencies(bands, timed(slices, 3, random))));
}

TEST(Inference, BandsOfAUniformCacheDoNotSurviveASecondMeasurement) {
    Random random(10);
    const std::vector<unsigned> slices = hashed_slices(random);
    const std::vector<uint8_t> bands = band_lines(timed(slices, 0, random));
    EXPECT_FALSE(bands_differ(band_latencies(bands, timed(slices, 0, random))));
}

} // namespace
} // namespace nearslice
