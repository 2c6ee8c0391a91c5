// The embedded host: the engines of conf/local/, called in a fixed order without FastClick.
#include "chain/ip_steps.hh"
#include "commands.hh"
#include "embedded/chain.hh"
#include "embedded/link.hh"
#include "loadgen/mbuf_source.hh"
#include "loadgen/meter.hh"
#include "memory/pool_set.hh"
#include "memory/private_eal.hh"
#include "memory/slice_tally.hh"
#include "slice/selection.hh"
#include "summary/summary.hh"

#include <atomic>
#include <iostream>
#include <nlohmann/json.hpp>
#include <rte_cycles.h>
#include <rte_launch.h>

namespace nearslice {
namespace {

/// Both links and the posted buffers full, both cores' caches, and all the fragments that can wait.
constexpr size_t pool_mbufs =
    2 * Link::capacity + PostedBuffers::capacity + 1024 + 4 * Fragments::most_held;

/// Sends the trace and measures what comes back, on the calling core.
class Generator {
public:
    Generator(const ReplayOptions &options, ReplayTrace &trace, rte_mempool *pool)
        : _trace(trace), _source(trace, 0, pool, options.chain != "loopback"),
          _meter(1, options.files) {
        _meter.expect(0, 1);
    }

    void replay(Link &out, Link &back) {
        MbufSource::Mbufs mbufs;
        while (!_source.replayer().done()) {
            if (const unsigned count = _source.poll(mbufs))
                out.send(mbufs.data(), count, _verdicts[Verdict::rx_queue_full]);
            receive(back);
        }
    }

    /// Returns whether anything had come back.
    bool receive(Link &back) {
        MbufSource::Mbufs mbufs;
        const unsigned count = back.receive(mbufs.data(), mbufs.size());
        if (count == 0)
            return false;
        const uint64_t now_ns = steady_ns();
        std::array<Meter::Frame, Meter::most_burst> frames;
        for (unsigned i = 0; i < count; ++i)
            frames[i] = {rte_pktmbuf_mtod(mbufs[i], const uint8_t *), mbufs[i]->data_len};
        _meter.receive(0, frames.data(), count, now_ns);
        rte_pktmbuf_free_bulk(mbufs.data(), count);
        return true;
    }

    Json finish(Verdicts drops) {
        _meter.finish();
        const ReplayCounts sent = _source.replayer().counts();
        return {{"generator", summary(sent)},
                {"trace", summary(_trace)},
                {"meter", summary(_meter.measurements(sent))},
                {"dropped", summary(drops += _verdicts)}};
    }

private:
    const ReplayTrace &_trace;
    MbufSource _source;
    Meter _meter;
    Verdicts _verdicts;
};

/// The device under test, on lcore 1.
struct alignas(line_bytes) Worker {
    enum class State { starting, polling, draining, finished };

    Link &in;
    Link &out;
    RouterNaptLb *chain; ///< null for simple forwarding
    DriftFollower *follower;
    SliceTally tally;
    Verdicts verdicts{};
    alignas(line_bytes) std::atomic<State> state{State::starting};

    static int main(void *self) {
        static_cast<Worker *>(self)->run();
        return 0;
    }

    void run() {
        state = State::polling;
        while (state == State::polling)
            poll();
        while (poll()) {
        }
        state = State::finished;
    }

    bool poll() {
        MbufSource::Mbufs mbufs;
        const unsigned received = in.receive(mbufs.data(), mbufs.size());
        if (follower)
            follower->poll(mbufs.data(), received);
        for (unsigned i = 0; i < received; ++i) {
            const auto *frame = rte_pktmbuf_mtod(mbufs[i], const uint8_t *);
            __builtin_prefetch(frame);
            tally.count(frame);
        }
        if (received > 0)
            chain ? chain->process(mbufs.data(), received) : send_back(mbufs.data(), received);
        if (chain)
            chain->do_chores();
        return received > 0;
    }

    void send_back(rte_mbuf **mbufs, unsigned count) {
        for (unsigned i = 0; i < count; ++i)
            swap_mac_addresses(rte_pktmbuf_mtod(mbufs[i], uint8_t *));
        out.send(mbufs, count, verdicts[Verdict::tx_queue_full]);
    }
};

Json run_loopback(const ReplayOptions &options, ReplayTrace &trace) {
    const MbufPool pool = make_dpdk_pool({}, pool_mbufs, SOCKET_ID_ANY);
    Link link;
    Generator generator(options, trace, pool.get());
    generator.replay(link, link);
    while (generator.receive(link)) {
    }
    return generator.finish({});
}

Json run_chain(const ReplayOptions &options, ReplayTrace &trace) {
    const unsigned cpu = options.cpus[1];
    SliceMap map = select_map(Machine::real(), {cpu}, {Source::automatic, options.profile});
    PoolRequest request;
    request.mbufs_by_cpu[cpu] = pool_mbufs;
    request.placement = Placement::parse(options.placement);
    request.drift = parse_drift(options.drift);
    const PoolSet pools(request, map);

    Link out;
    Link back;
    Generator generator(options, trace, pools.pool(cpu));
    Worker worker{out, back, nullptr, pools.follower(cpu), {map, cpu, pools.aim(cpu)}};
    std::optional<RouterNaptLb> chain;
    if (options.chain != "forward")
        worker.chain = &chain.emplace(
            routes_or_default(options.routes, 1).routes,
            [&](rte_mbuf **mbufs, unsigned count) { worker.send_back(mbufs, count); });
    rte_eal_remote_launch(Worker::main, &worker, 1);
    while (worker.state == Worker::State::starting)
        rte_pause();
    rte_delay_us_block(20'000); // as in conf/parts/ring-testbed.click
    generator.replay(out, back);
    worker.state = Worker::State::draining;
    while (worker.state != Worker::State::finished)
        generator.receive(back);
    rte_eal_wait_lcore(1);
    while (generator.receive(back)) {
    }

    SliceCounts headers;
    worker.tally.add_to(headers);
    const std::optional<SliceMap> map_after = remeasure(Machine::real(), map);
    Json result = generator.finish(worker.verdicts += chain ? chain->verdicts() : Verdicts());
    result["pools"] = summary(pools);
    result["headers"] = summary(headers);
    result["map_after"] = map_after ? summary(*map_after) : Json();
    return result;
}

} // namespace

void embedded_command(const ReplayOptions &options) {
    for (const std::string &output : {options.files.capture, options.files.samples})
        refuse_to_overwrite(output, {options.trace, options.routes, options.profile});
    start_private_eal(options.cpus, options.mebibytes);
    ReplayTrace trace(options.trace, options.plan, spare_cpus());
    std::cout << (options.chain == "loopback" ? run_loopback(options, trace)
                                              : run_chain(options, trace))
              << '\n';
}

} // namespace nearslice
