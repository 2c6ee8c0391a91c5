// A pool that follows drift beside one that keeps its first choice.
#include "base/clock.hh"
#include "bench/arms.hh"
#include "commands.hh"

#include <iostream>
#include <nlohmann/json.hpp>

namespace nearslice {

void drift_command(unsigned cpu, unsigned mbufs, double seconds) {
    constexpr uint64_t polling_ns = 200'000'000; // between samples
    Testbed testbed(cpu, size_t{3} * mbufs);
    const Arm stock = testbed.add_stock(mbufs);
    const PoolSet &fixed = testbed.add_pools(mbufs, {Placement::nearest});
    const PoolSet &following = testbed.add_pools(mbufs, {Placement::nearest}, Drift::on);
    DriftFollower *follower = following.follower(cpu);

    const Evictor evictor;
    Json samples = Json::array();
    const uint64_t end_ns = steady_ns() + static_cast<uint64_t>(seconds * ns_per_second);
    while (follower && steady_ns() < end_ns) {
        for (const uint64_t start_ns = steady_ns(); steady_ns() - start_ns < polling_ns;)
            follower->poll(nullptr, 0);
        // Listing the headers again touches them, so every arm gets the same treatment.
        const std::vector<Arm> arms = {testbed.arm_of(stock.name, stock.pool, stock.bytes),
                                       testbed.arm_of("fixed", fixed),
                                       testbed.arm_of("following", following)};
        samples.push_back(
            interleave(arms, 15, [&](const Arm &arm) { return evictor.llc_lap(arm.chase); }));
    }
    std::cout << Json{{"pools", summary(following)},
                      {"stock_bytes", stock.bytes},
                      {"samples", samples}}
              << '\n';
}

} // namespace nearslice
