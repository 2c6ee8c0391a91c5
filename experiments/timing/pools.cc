// The timed loops of `nearslice bench placement`, which compare mbuf pools.
#include "base/clock.hh"
#include "base/json.hh"
#include "base/statistics.hh"
#include "command.hh"
#include "interleave.hh"
#include "pool/dpdk_memory.hh"
#include "pool/pool_report.hh"
#include "slice/chase.hh"
#include "slice/probe.hh"

#include <atomic>
#include <deque>
#include <iostream>
#include <thread>
#include <utility>

namespace nearslice {

namespace {

constexpr size_t mbufs_per_mebibyte = 240; // with room to skip lines

struct Arm {
    std::string name;
    rte_mempool *pool;
    size_t bytes;
    Lines headers; ///< as they lay when the arm was made
    PointerChase chase;
};

/// Returns the size of a heap for the pools.
size_t start_dpdk(unsigned cpu, size_t max_mbufs) {
    start_private_eal({cpu}, 64);
    return (32 + max_mbufs / mbufs_per_mebibyte) << 20;
}

/// DPDK and a slice map for one core, with memory on transparent huge pages.
struct Testbed {
    unsigned cpu;
    TransparentHeap heap;
    SliceMap map = probe_slices(Machine::real(), {cpu});
    Random random{random_seed()};
    std::vector<MbufPool> stock_pools;
    std::deque<PoolSet> placed_pools;

    Testbed(unsigned core, size_t max_mbufs) : cpu(core), heap(start_dpdk(core, max_mbufs)) {}

    PoolSet &add_pools(unsigned mbufs, Placement placement, Drift drift = Drift::off) {
        PoolRequest request;
        request.mbufs_by_cpu[cpu] = mbufs;
        request.placement = placement;
        request.drift = drift;
        request.socket_of = [this](unsigned) { return heap.socket(); };
        return placed_pools.emplace_back(request, map);
    }

    Arm add_stock(unsigned mbufs, const char *name = "stock") {
        rte_mempool *pool =
            stock_pools.emplace_back(make_dpdk_pool({}, mbufs, heap.socket())).get();
        size_t bytes = 0;
        rte_mempool_mem_iter(
            pool,
            [](rte_mempool *, void *sum, rte_mempool_memhdr *chunk, unsigned) {
                *static_cast<size_t *>(sum) += chunk->len;
            },
            &bytes);
        return arm_of(name, pool, bytes);
    }

    Arm arm_of(const std::string &name, const PoolSet &pools) {
        return arm_of(name, pools.pool(cpu), pools.bytes());
    }

    Arm arm_of(const std::string &name, rte_mempool *pool, size_t bytes) {
        Lines headers;
        rte_mempool_obj_iter(
            pool,
            [](rte_mempool *, void *lines, void *mbuf, unsigned) {
                static_cast<Lines *>(lines)->push_back(
                    rte_pktmbuf_mtod(static_cast<rte_mbuf *>(mbuf), char *));
            },
            &headers);
        return {name, pool, bytes, headers, PointerChase(headers, random)};
    }
};

/// Returns the median of each arm's samples.
Json sample_arms(const std::vector<Arm> &arms, size_t repeats,
                 const std::function<double(const Arm &)> &sample) {
    Samplers samplers;
    for (const Arm &arm : arms)
        samplers.emplace_back(arm.name, [&] { return sample(arm); });
    return interleave(samplers, repeats);
}

/// Another core that writes to headers on request. It spins, so that its CPU never sleeps.
class Writer {
public:
    explicit Writer(unsigned cpu) : _thread([this, cpu] { serve(cpu); }) {}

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

/// Returns the cycles per mbuf that it takes to get bursts from the pool and put them back.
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
    testbed.stock_pools.clear();
    testbed.placed_pools.clear();
    std::vector<Arm> arms;
    const char *stock_name = "stock"; // the second such pool is the control
    // In a new order each time, because a host backs some of a guest's memory better than the rest.
    std::array kinds = {Placement::stock, Placement::stock, Placement::nearest,
                        Placement::nearest_half, Placement::farthest};
    testbed.random.shuffle(kinds);
    for (const Placement::Kind kind : kinds) {
        if (kind == Placement::stock) {
            arms.push_back(testbed.add_stock(mbufs, std::exchange(stock_name, "stock, again")));
            continue;
        }
        arms.push_back(testbed.arm_of(Placement{kind}.name(), testbed.add_pools(mbufs, {kind})));
    }

    const Evictor evictor;
    const auto measure = [&](const std::function<double(const Arm &)> &sample) {
        return sample_arms(arms, std::clamp<size_t>(lines_to_time / mbufs, 5, 31), sample);
    };
    return {{"mbufs", mbufs},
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
    constexpr int max_attempts = 4;
    SliceMap &map = testbed.map;
    refresh_order(Machine::real(), map, cpu);
    for (int attempt = 1;; ++attempt) {
        const std::vector<unsigned> before = map.order(cpu);
        Json result = measure_size(testbed, mbufs, writer);
        refresh_order(Machine::real(), map, cpu);
        result.set("attempts", attempt);
        if (before.empty() || before.front() == map.order(cpu).front() || attempt == max_attempts)
            return result;
    }
}

} // namespace

/// Runs one round, with a fresh map and fresh pools. The first CPU writes, and the second reads.
void placement_round_command(const Arguments &arguments) {
    const std::vector<unsigned> cpus = arguments.two_cpus();
    const std::vector<unsigned> sizes = arguments.list<unsigned>("sizes");
    constexpr size_t arms = 5;
    Testbed testbed(cpus[1], arms * *std::max_element(sizes.begin(), sizes.end()));
    Writer writer(cpus[0]);
    const Json map = summary(testbed.map);
    Json results;
    for (const unsigned mbufs : sizes)
        results.push_back(measure_size_in_one_place(testbed, mbufs, cpus[1], writer));
    std::cout << Json{{"map", map}, {"sizes", results}} << '\n';
}

/// Times what placement adds to a process's start: a full probe, and then pools under `auto`.
void start_up_command(const Arguments &arguments) {
    const auto cpu = arguments.get<unsigned>("cpu");
    const auto mbufs = arguments.get<unsigned>("mbufs");

    start_private_eal({cpu}, 64 + LayoutTrial::max_layouts * mbufs / mbufs_per_mebibyte);
    const uint64_t start_ns = steady_ns();
    SliceMap map = probe_slices(Machine::real(), {cpu});
    PoolRequest request;
    request.mbufs_by_cpu[cpu] = mbufs;
    request.drift = Drift::automatic;
    request.lap = mbufs;
    const PoolSet pools(request, map);
    std::cout << Json{{"seconds", static_cast<double>(steady_ns() - start_ns) / ns_per_second}}
              << '\n';
}

/// Times a pool that follows drift beside one that keeps its first choice.
void drift_command(const Arguments &arguments) {
    const auto cpu = arguments.get<unsigned>("cpu");
    const auto mbufs = arguments.get<unsigned>("mbufs");
    const auto seconds = arguments.get<double>("duration");
    constexpr uint64_t polling_ns = 200'000'000; // between samples
    Testbed testbed(cpu, size_t{3} * mbufs);
    const Arm stock = testbed.add_stock(mbufs);
    const PoolSet &fixed = testbed.add_pools(mbufs, {Placement::nearest});
    const PoolSet &following = testbed.add_pools(mbufs, {Placement::nearest}, Drift::on);
    Director *director = following.director(cpu);

    const Evictor evictor;
    Json samples = Json::array();
    const uint64_t end_ns = steady_ns() + static_cast<uint64_t>(seconds * ns_per_second);
    while (director && steady_ns() < end_ns) {
        for (const uint64_t start_ns = steady_ns(); steady_ns() - start_ns < polling_ns;)
            director->poll(nullptr, 0);
        // Listing the headers again touches them, so every arm gets the same treatment.
        const std::vector<Arm> arms = {testbed.arm_of(stock.name, stock.pool, stock.bytes),
                                       testbed.arm_of("fixed", fixed),
                                       testbed.arm_of("following", following)};
        samples.push_back(
            sample_arms(arms, 15, [&](const Arm &arm) { return evictor.llc_lap(arm.chase); }));
    }
    std::cout << Json{{"pools", summary(following)},
                      {"stock_bytes", stock.bytes},
                      {"samples", samples}}
              << '\n';
}

} // namespace nearslice
