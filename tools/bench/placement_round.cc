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

Json measure_size(Testbed &testbed, unsigned mbufs, Writer &writer) {
    constexpr size_t lines_to_time = 150'000;
    testbed.clear();
    std::vector<Arm> arms;
    std::string chosen;
    // In a new order each time, because a host backs some of a guest's memory better than the rest.
    std::array kinds = {Placement::stock, Placement::nearest, Placement::farthest,
                        Placement::automatic};
    testbed.random().shuffle(kinds);
    for (const Placement::Kind kind : kinds) {
        if (kind == Placement::stock) {
            arms.push_back(testbed.add_stock(mbufs));
            continue;
        }
        const PoolSet &pools = testbed.add_pools(mbufs, {kind});
        arms.push_back(testbed.arm_of(Placement{kind}.name(), pools));
        if (kind == Placement::automatic)
            chosen = pools.placement().name();
    }

    const Evictor evictor;
    const auto measure = [&](const std::function<double(const Arm &)> &sample) {
        return interleave(arms, std::clamp<size_t>(lines_to_time / mbufs, 5, 31), sample);
    };
    return {{"mbufs", mbufs},
            {"auto_chose", chosen},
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

/// These pools do not follow drift, so "nearest" means nothing once the host has moved the core.
Json measure_size_in_one_place(Testbed &testbed, unsigned mbufs, unsigned cpu, Writer &writer) {
    constexpr int most_attempts = 4;
    SliceMap &map = testbed.map();
    refresh_order(Machine::real(), map, cpu);
    for (int attempt = 1;; ++attempt) {
        const std::vector<unsigned> before = map.order(cpu);
        Json result = measure_size(testbed, mbufs, writer);
        refresh_order(Machine::real(), map, cpu);
        result["attempts"] = attempt;
        if (before.empty() || before.front() == map.order(cpu).front() || attempt == most_attempts)
            return result;
    }
}

} // namespace

void placement_round_command(const std::vector<unsigned> &cpus,
                             const std::vector<unsigned> &sizes) {
    constexpr size_t arms = 4;
    Testbed testbed(cpus[1], arms * *std::max_element(sizes.begin(), sizes.end()));
    Writer writer(cpus[0]);
    Json result = {{"map", summary(testbed.map())}};
    for (const unsigned mbufs : sizes)
        result["sizes"].push_back(measure_size_in_one_place(testbed, mbufs, cpus[1], writer));
    std::cout << result << '\n';
}

} // namespace nearslice
