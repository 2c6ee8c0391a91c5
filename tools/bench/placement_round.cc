// One round of `nearslice bench placement`: a fresh map, fresh pools, and interleaved samples.
#include "base/clock.hh"
#include "bench/arms.hh"
#include "commands.hh"
#include "slice/probe.hh"

#include <atomic>
#include <iostream>
#include <nlohmann/json.hpp>
#include <thread>

namespace nearslice {
namespace {

/// Another core that writes to headers on request. It spins, so that its CPU never sleeps.
class Writer {
public:
    explicit Writer(unsigned cpu) : _thread([this, cpu] { serve(cpu); }) {}
    Writer(const Writer &) = delete;
    Writer &operator=(const Writer &) = delete;

    ~Writer() {
        _stop = true;
        _thread.join();
    }

    void write(const Lines &lines) {
        _job = &lines;
        while (_job)
            rte_pause();
    }

private:
    void serve(unsigned cpu) {
        const ScopedPin pin(cpu);
        while (!_stop)
            if (const Lines *lines = _job) {
                for (char *line : *lines)
                    ++line[line_bytes - 1];
                _job = nullptr;
            }
    }

    std::atomic<const Lines *> _job{nullptr};
    std::atomic<bool> _stop{false};
    std::thread _thread;
};

/// Cycles per mbuf to take bursts from the pool and return them.
double get_put_cycles(rte_mempool *pool) {
    constexpr int bursts = 500;
    std::array<rte_mbuf *, 32> mbufs{};
    const uint64_t start = fenced_cycles();
    for (int burst = 0; burst < bursts; ++burst)
        if (rte_pktmbuf_alloc_bulk(pool, mbufs.data(), mbufs.size()) == 0)
            rte_pktmbuf_free_bulk(mbufs.data(), mbufs.size());
    return static_cast<double>(fenced_cycles() - start) / (bursts * mbufs.size());
}

Json measure_size(Testbed &testbed, unsigned mbufs, unsigned cpu, Writer &writer) {
    constexpr size_t lines_to_time = 150'000;
    testbed.clear();
    std::vector<Arm> arms = {testbed.add_stock(mbufs)};
    refresh_order(Machine::real(), testbed.map(), cpu);
    arms.push_back(testbed.arm_of("nearest", testbed.add_pools(mbufs, {Placement::nearest})));
    arms.push_back(testbed.arm_of("farthest", testbed.add_pools(mbufs, {Placement::farthest})));
    const PoolSet &automatic = testbed.add_pools(mbufs, {Placement::automatic});
    arms.push_back(testbed.arm_of("auto", automatic));

    const Evictor evictor;
    const auto measure = [&](const std::function<double(const Arm &)> &sample) {
        return testbed.interleave(arms, std::clamp<size_t>(lines_to_time / mbufs, 3, 31), sample);
    };
    return {{"mbufs", mbufs},
            {"auto_chose", automatic.placement().name()},
            {"bytes", measure([](const Arm &arm) { return arm.bytes; })},
            {"in_llc", measure([&](const Arm &arm) { return evictor.llc_lap(arm.chase); })},
            {"reread", measure([](const Arm &arm) { return arm.chase.settled_lap(); })},
            {"other_core", measure([&](const Arm &arm) {
                 arm.chase.lap();
                 writer.write(arm.headers);
                 return arm.chase.lap();
             })},
            {"get_put", measure([](const Arm &arm) { return get_put_cycles(arm.pool); })}};
}

} // namespace

void placement_round_command(const std::vector<unsigned> &cpus,
                             const std::vector<unsigned> &sizes) {
    constexpr size_t arms = 4;
    Testbed testbed(cpus[1], arms * *std::max_element(sizes.begin(), sizes.end()));
    Writer writer(cpus[0]);
    Json result = {{"map", summary(testbed.map())}};
    for (const unsigned mbufs : sizes)
        result["sizes"].push_back(measure_size(testbed, mbufs, cpus[1], writer));
    std::cout << result << '\n';
}

} // namespace nearslice
