#include "base/statistics.hh"
#include "loadgen/measurements.hh"

#include <gtest/gtest.h>
#include <numeric>

namespace nearslice {
namespace {

TEST(Histogram, QuantilesAreWithinAThousandthOfTheSortedSamples) {
    Random random(12);
    std::vector<uint64_t> samples(10000);
    Histogram first;
    Histogram second;
    for (uint64_t &sample : samples) {
        sample = random.below(uint64_t{1} << random.between(1, 36));
        (random.below(2) ? first : second).add(sample);
    }
    first += second;
    std::sort(samples.begin(), samples.end());

    for (size_t rank = 1; rank <= samples.size(); rank += 9) {
        const auto exact = static_cast<double>(samples[rank - 1]);
        ASSERT_NEAR(first.quantile(static_cast<double>(rank) / 10000), exact, exact / 1000) << rank;
    }
    EXPECT_EQ(first.min(), samples.front());
    EXPECT_EQ(first.max(), samples.back());
    EXPECT_DOUBLE_EQ(first.mean(), std::accumulate(samples.begin(), samples.end(), 0.0) / 10000);
}

TEST(Histogram, UsesTheNearestRank) {
    Histogram histogram;
    for (uint64_t value = 1; value <= 1000; ++value)
        histogram.add(value);
    EXPECT_EQ(histogram.quantile(0), 1U);
    EXPECT_EQ(histogram.quantile(0.5), 500U);
    EXPECT_EQ(histogram.quantile(99.9 / 100), 999U);
    EXPECT_EQ(histogram.quantile(1), 1000U);
}

} // namespace
} // namespace nearslice
