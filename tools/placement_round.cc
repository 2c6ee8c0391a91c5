// One round of `nearslice bench placement`: a fresh map, fresh pools, and interleaved samples.
#include "base/clock.hh"
#include "base/quantile.hh"
#include "base/random.hh"
#include "commands.hh"
#include "memory/pool_set.hh"
#include "memory/private_eal.hh"
#include "slice/chase.hh"
#include "slice/probe.hh"
#include "summary/summary.hh"

#include <atomic>
#include <functional>
#include <iostream>
#include <nlohmann/json.hpp>
#include <numeric>
#include <thread>

namespace nearslice {
namespace {

struct Arm {
    const char *name;
    rte_mempool *pool;
    size_t bytes;
    Lines headers;
    Chase chase;
};

Arm make_arm(const char *name, rte_mempool *pool, size_t bytes, Random &random) {
    Lines headers;
    rte_mempool_obj_iter(
        pool,
        [](rte_mempool *, void *lines, void *mbuf, unsigned) {
            static_cast<Lines *>(lines)->push_back(
                rte_pktmbuf_mtod(static_cast<rte_mbuf *>(mbuf), char *));
        },
        &headers);
    return {name, pool, bytes, headers, Chase(headers, random)};
}

size_t chunk_bytes(rte_mempool *pool) {
    size_t bytes = 0;
    rte_mempool_mem_iter(
        pool,
        [](rte_mempool *, void *sum, rte_mempool_memhdr *chunk, unsigned) {
            *static_cast<size_t *>(sum) += chunk->len;
        },
        &bytes);
    return bytes;
}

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

/// The median of each arm's samples, taken in a new order each time round.
Json interleave(const std::vector<Arm> &arms, Random &random,
                const std::function<double(const Arm &)> &sample) {
    constexpr int repeats = 11;
    std::vector<size_t> order(arms.size());
    std::iota(order.begin(), order.end(), 0);
    std::vector<std::vector<double>> samples(arms.size());
    for (int repeat = 0; repeat < repeats; ++repeat) {
        random.shuffle(order);
        for (const size_t arm : order)
            samples[arm].push_back(sample(arms[arm]));
    }
    Json medians;
    for (size_t arm = 0; arm < arms.size(); ++arm)
        medians[arms[arm].name] = median(samples[arm]);
    return medians;
}

Json measure_size(unsigned mbufs, unsigned cpu, int socket, SliceMap &map, Writer &writer) {
    Random random(std::random_device{}());
    PoolRequest request;
    request.mbufs_by_cpu[cpu] = mbufs;
    request.socket = socket;
    const MbufPool stock = make_dpdk_pool(request.format, mbufs, socket);
    request.placement = Placement::nearest;
    const PoolSet nearest(request, map);
    request.placement = Placement::farthest;
    const PoolSet farthest(request, map);
    const std::vector<Arm> arms = {
        make_arm("stock", stock.get(), chunk_bytes(stock.get()), random),
        make_arm("nearest", nearest.pool(cpu), nearest.bytes(), random),
        make_arm("farthest", farthest.pool(cpu), farthest.bytes(), random)};

    const Evictor evictor;
    return {{"mbufs", mbufs},
            {"bytes", interleave(arms, random, [](const Arm &arm) { return arm.bytes; })},
            {"in_llc",
             interleave(arms, random, [&](const Arm &arm) { return evictor.llc_lap(arm.chase); })},
            {"reread",
             interleave(arms, random, [](const Arm &arm) { return arm.chase.settled_lap(); })},
            {"other_core", interleave(arms, random,
                                      [&](const Arm &arm) {
                                          arm.chase.lap();
                                          writer.write(arm.headers);
                                          return arm.chase.lap();
                                      })},
            {"get_put",
             interleave(arms, random, [](const Arm &arm) { return get_put_cycles(arm.pool); })}};
}

} // namespace

void placement_round_command(const std::vector<unsigned> &cpus,
                             const std::vector<unsigned> &sizes) {
    constexpr size_t mbufs_per_mebibyte = 80; // three pools, each with room to skip lines
    const unsigned reader = cpus[1];
    start_private_eal({reader}, 64);
    const int socket = add_transparent_heap(16 + *std::max_element(sizes.begin(), sizes.end()) /
                                                     mbufs_per_mebibyte);
    Writer writer(cpus[0]);
    SliceMap map = probe_slices({reader});
    Json result = {{"map", summary(map)}};
    for (const unsigned mbufs : sizes)
        result["sizes"].push_back(measure_size(mbufs, reader, socket, map, writer));
    std::cout << result << '\n';
}

} // namespace nearslice
