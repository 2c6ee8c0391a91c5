#include "base/clock.hh"
#include "pool/layout_trial.hh"
#include "support.hh"

#include <deque>

namespace nearslice {
namespace {

constexpr size_t ring = 128;

/// A device and a pipeline on a test clock. A burst costs 300 ns, and each packet 100 ns times its
/// layout's cost. Buffers that have not been round since their layout came back cost `cold` times
/// more.
struct Model {
    explicit Model(std::array<double, 3> layout_costs, uint64_t seed = 1)
        : costs(layout_costs), random(seed), trial(3, ring, seed) {}

    void burst() {
        const unsigned packets = burst_size(posted.front());
        double ns = 300;
        std::optional<unsigned> layout = posted.front();
        for (unsigned i = 0; i < packets; ++i) {
            const unsigned own = posted.front();
            run = own == last ? run + 1 : 0;
            last = own;
            layout = layout == own ? layout : std::nullopt;
            ns += 100 * mix * costs[own] * (run < ring ? cold[own] : 1);
            posted.pop_front();
            posted.push_back(trial.posting());
        }
        ns *= 1 + noise * (random.fraction() - 0.5);
        if (random.below(5000) == 0)
            ns += 1e6; // an interrupt
        if (trial.running() && trial.arrive(layout, packets, now_ns))
            trial.record(*layout, packets, std::lround(ns));
        now_ns += std::lround(ns);
    }

    LayoutTrial::Standing next_trial() {
        while (!trial.running())
            trial.tick(now_ns += ns_per_second / 100);
        for (uint64_t bursts = 0; trial.running(); ++bursts) {
            before_burst(bursts);
            burst();
        }
        return trial.standing();
    }

    std::array<double, 3> costs;
    std::array<double, 3> cold = {1, 1, 1};
    double mix = 1;
    double noise = 0.5;
    std::function<unsigned(unsigned layout)> burst_size = [](unsigned) { return 4; };
    std::function<void(uint64_t)> before_burst = [](uint64_t) {};
    Random random;
    LayoutTrial trial;
    std::deque<unsigned> posted = std::deque<unsigned>(ring, LayoutTrial::stock);
    unsigned last = 0;
    size_t run = 0;
    uint64_t now_ns = 1;
};

TEST(LayoutTrial, FindsTheBestLayoutAndItsGain) {
    for (const auto &[costs, best] : {std::pair{std::array{1.0, 0.93, 0.97}, 1U},
                                      {{1.0, 1.1, 0.95}, 2U},
                                      {{1.0, 1.03, 1.2}, 0U}}) {
        const LayoutTrial::Standing standing = Model(costs).next_trial();
        EXPECT_EQ(standing.choice, best);
        for (const unsigned layout : {1, 2}) {
            const double saved = 100 * (1 - (300 + 400 * costs[layout]) / 700);
            EXPECT_LT(standing.gains[layout]->low, saved);
            EXPECT_GT(standing.gains[layout]->high, saved);
        }
    }
}

TEST(LayoutTrial, IntervalsHoldTheTruthAsOftenAsTheySay) {
    unsigned missed = 0;
    for (uint64_t seed = 0; seed < 100; ++seed) {
        const Gain gain = Model({1, 0.93, 1.3}, seed).next_trial().gains[1].value();
        missed += gain.low > 4 || gain.high < 4;
    }
    EXPECT_LE(missed, 4U);
}

TEST(LayoutTrial, FollowsAChange) {
    Model model({1, 0.9, 1});
    EXPECT_EQ(model.next_trial().choice, 1U);
    model.costs = {1, 0.95, 0.9};
    EXPECT_EQ(model.next_trial().choice, 2U);
    model.costs = {1, 1.05, 1.05};
    EXPECT_EQ(model.next_trial().choice, 0U);
    EXPECT_EQ(model.trial.standing().changes, 3U);
}

TEST(LayoutTrial, DoesNotFlapBetweenEquals) {
    for (const auto &[costs, changes] :
         {std::pair{std::array{1.0, 1.0, 1.0}, 0U}, {{1.0, 0.9, 0.9}, 1U}}) {
        Model model(costs);
        for (int trial = 0; trial < 60; ++trial)
            model.next_trial();
        EXPECT_EQ(model.trial.standing().changes, changes);
    }
}

TEST(LayoutTrial, IsNotMisledByColdBuffers) {
    Model model({1, 0.95, 1});
    model.cold = {3, 6, 1};
    EXPECT_EQ(model.next_trial().choice, 1U);
}

/// A slower layout makes a backlog and so larger bursts, in which each packet costs less.
TEST(LayoutTrial, ComparesBurstsOfTheSameSize) {
    Model model({1, 1.2, 0.9});
    model.burst_size = [&](unsigned layout) {
        return model.random.below(4) < (layout == 1 ? 3U : 1U) ? 16 : 2;
    };
    EXPECT_EQ(model.next_trial().choice, 2U);
}

TEST(LayoutTrial, IsNotMisledByAChangingMix) {
    for (const auto &[costs, best] :
         {std::pair{std::array{1.0, 1.0, 1.0}, 0U}, {{1.0, 1.0, 0.93}, 2U}}) {
        Model model(costs);
        model.before_burst = [&](uint64_t bursts) {
            model.mix = (bursts / 9000 % 2 ? 3 : 1) * (1 + bursts / 1e5);
        };
        EXPECT_EQ(model.next_trial().choice, best);
    }
}

TEST(LayoutTrial, GivesUpOnLosersEarlyAndRestsInProportion) {
    Model losers({1, 1.2, 1.3});
    Model winner({1, 0.9, 0.9});
    const uint64_t trial_ns = winner.next_trial().trial_ns;
    EXPECT_LT(losers.next_trial().trial_ns, trial_ns / 2);

    const uint64_t end_ns = winner.now_ns;
    winner.trial.tick(end_ns + 199 * trial_ns);
    EXPECT_FALSE(winner.trial.running());
    winner.trial.hasten();
    winner.trial.tick(end_ns + 49 * trial_ns);
    EXPECT_FALSE(winner.trial.running());
    winner.trial.tick(end_ns + 50 * trial_ns);
    EXPECT_TRUE(winner.trial.running());
}

TEST(LayoutTrial, APinEndsTrialsUntilItIsTakenOut) {
    Model model({1, 0.9, 1.1});
    model.trial.pin(2);
    EXPECT_TRUE(model.trial.standing().pinned);
    for (const uint64_t seconds : {1, 100'000})
        model.trial.tick(seconds * ns_per_second);
    EXPECT_EQ(std::pair(model.trial.running(), model.trial.posting()), std::pair(false, 2U));
    model.trial.pin(std::nullopt);
    EXPECT_EQ(model.trial.standing().choice, LayoutTrial::stock);
    EXPECT_EQ(model.next_trial().choice, 1U);
}

TEST(LayoutTrial, ASilenceDoesNotPutOffTheNextTrial) {
    Model model({1, 1, 1});
    model.before_burst = [&](uint64_t bursts) {
        model.now_ns += bursts == 100 ? 60 * ns_per_second : 0;
    };
    model.next_trial();
    model.trial.tick(model.now_ns + 60 * ns_per_second);
    EXPECT_TRUE(model.trial.running());
}

TEST(LayoutTrial, EndsWithStockIfNoPacketArrivesInItsBuffers) {
    LayoutTrial trial(3, ring, 1);
    for (uint64_t now_ns = 1; trial.running(); ++now_ns)
        ASSERT_FALSE(trial.arrive(std::nullopt, 32, now_ns));
    EXPECT_EQ(trial.standing().choice, LayoutTrial::stock);
    EXPECT_FALSE(trial.standing().gains[1]);
}

} // namespace
} // namespace nearslice
