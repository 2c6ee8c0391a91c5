// The embedded host: the engines of conf/local/, called in a fixed order without FastClick.
#include "base/clock.hh"
#include "base/json.hh"
#include "command.hh"
#include "embedded/chain.hh"
#include "job.hh"
#include "loadgen/mbuf_source.hh"
#include "loadgen/meter.hh"
#include "loadgen/pacer.hh"
#include "loadgen/replay_trace.hh"
#include "net/forwarding.hh"
#include "pool/dpdk_memory.hh"
#include "pool/pool_set.hh"
#include "pool/slice_counter.hh"
#include "router/routes.hh"
#include "slice/placement.hh"
#include "slice/probe.hh"

#include <atomic>
#include <iostream>
#include <memory>
#include <rte_cycles.h>
#include <rte_launch.h>
#include <rte_mbuf.h>
#include <rte_ring.h>

namespace nearslice {

namespace {

/// A ring that carries packets one way between two cores.
class Link {
public:
    /// What a ring device and ToDPDKDevice's own queue hold together.
    static constexpr unsigned capacity = 2048;

    Link()
        : _ring(rte_ring_create(unique_dpdk_name().c_str(), capacity, SOCKET_ID_ANY,
                                RING_F_SP_ENQ | RING_F_SC_DEQ),
                rte_ring_free) {
        if (!_ring)
            throw_out_of_dpdk_memory(capacity * sizeof(void *), "a ring", SOCKET_ID_ANY);
    }

    /// Frees what does not fit, and adds it to `dropped`.
    void send(rte_mbuf **mbufs, unsigned count, uint64_t &dropped) {
        const unsigned sent = rte_ring_sp_enqueue_burst(
            _ring.get(), reinterpret_cast<void **>(mbufs), count, nullptr);
        if (sent < count) {
            rte_pktmbuf_free_bulk(mbufs + sent, count - sent);
            dropped += count - sent;
        }
    }

    unsigned receive(rte_mbuf **mbufs, unsigned max_count) {
        return rte_ring_sc_dequeue_burst(_ring.get(), reinterpret_cast<void **>(mbufs), max_count,
                                         nullptr);
    }

private:
    std::unique_ptr<rte_ring, void (*)(rte_ring *)> _ring;
};

/// The pool has room for both links and the posted buffers, both cores' caches, and all the
/// fragments that can wait.
constexpr size_t pool_mbufs =
    2 * Link::capacity + PostedBuffers::capacity + 1024 + 4 * Fragments::max_held;

/// Sends the trace and measures what comes back, on the calling core.
class Generator {
public:
    Generator(const Arguments &arguments, ReplayTrace &trace, rte_mempool *pool)
        : _trace(trace), _source(trace, 0, pool, arguments.get("chain") != "loopback"),
          _meter(1,
                 {arguments.text("capture"), arguments.text("samples"),
                  arguments.find<uint64_t>("samples-held").value_or(SampleLog::default_capacity)}) {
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
        std::array<Meter::Frame, Meter::max_burst> frames;
        for (unsigned i = 0; i < count; ++i)
            frames[i] = {rte_pktmbuf_mtod(mbufs[i], const uint8_t *), mbufs[i]->data_len};
        _meter.receive(0, frames.data(), count, now_ns);
        rte_pktmbuf_free_bulk(mbufs.data(), count);
        return true;
    }

    Json finish(VerdictCounts drops) {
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
    VerdictCounts _verdicts;
};

/// The device under test, on lcore 1.
struct alignas(line_bytes) Worker {
    enum class State { starting, polling, draining, finished };

    Link &in;
    Link &out;
    RouterNaptLb *chain; ///< null for simple forwarding
    DriftFollower *follower;
    SliceCounter counter;
    VerdictCounts verdicts{};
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
            counter.count(frame);
        }
        if (received > 0)
            chain ? chain->process(mbufs.data(), received) : send_back(mbufs.data(), received);
        if (chain)
            chain->housekeeping();
        return received > 0;
    }

    void send_back(rte_mbuf **mbufs, unsigned count) {
        for (unsigned i = 0; i < count; ++i)
            swap_mac_addresses(rte_pktmbuf_mtod(mbufs[i], uint8_t *));
        out.send(mbufs, count, verdicts[Verdict::tx_queue_full]);
    }
};

/// Reads LoadGen's settings, which mean here what its keywords do.
ReplayPlan read_plan(const Arguments &arguments) {
    ReplayPlan plan;
    plan.rate = parse_rate(arguments.get("rate"));
    plan.duration_ns = arguments.nanoseconds("duration").value_or(0);
    plan.loops = arguments.find<uint64_t>("loops").value_or(plan.duration_ns ? 0 : 1);
    plan.warm_up_ns = arguments.nanoseconds("warm-up").value_or(0);
    plan.fresh_flows = arguments.get<bool>("fresh-flows");
    plan.normaliser = read_normaliser_config(arguments);
    plan.memory_bytes = arguments.size("memory");
    return plan;
}

Json run_loopback(const Arguments &arguments, ReplayTrace &trace) {
    const MbufPool pool = make_dpdk_pool({}, pool_mbufs, SOCKET_ID_ANY);
    Link link;
    Generator generator(arguments, trace, pool.get());
    generator.replay(link, link);
    while (generator.receive(link)) {
    }
    return generator.finish({});
}

Json run_chain(const Arguments &arguments, ReplayTrace &trace) {
    const ChainConfig config(arguments);
    const unsigned cpu = arguments.two_cpus()[1];
    SliceMap map =
        select_map(Machine::real(), {cpu}, {Source::automatic, arguments.text("profile")});
    PoolRequest request;
    request.mbufs_by_cpu[cpu] = pool_mbufs;
    request.placement = Placement::parse(arguments.get("placement"));
    request.drift = parse_drift(arguments.get("drift"));
    const PoolSet pools(request, map);

    Link out;
    Link back;
    Generator generator(arguments, trace, pools.pool(cpu));
    Worker worker{out, back, nullptr, pools.follower(cpu), {map, cpu, pools.target(cpu)}};
    std::optional<RouterNaptLb> chain;
    if (arguments.get("chain") != "forward")
        worker.chain = &chain.emplace(
            config,
            read_or_generate_routes(arguments.text("routes"), config.generated_routes, 1).routes,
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
    worker.counter.add_to(headers);
    const std::optional<SliceMap> map_after = remeasure(Machine::real(), map);
    Json result = generator.finish(worker.verdicts += chain ? chain->verdicts() : VerdictCounts());
    result.set("pools", summary(pools));
    result.set("headers", summary(headers));
    result.set("map_after", map_after ? summary(*map_after) : Json());
    return result;
}

} // namespace

/// Replays a trace once. The generator runs on the first CPU, and the chain on the second. The
/// chain is router-napt-lb, forward, or loopback for none.
void embedded_command(const Arguments &arguments) {
    const std::string path = arguments.get("trace");
    const ReplayPlan plan = read_plan(arguments);
    for (const char *output : {"capture", "samples"})
        refuse_to_overwrite(arguments.text(output),
                            {path, arguments.text("routes"), arguments.text("profile")});
    start_private_eal(arguments.two_cpus(), arguments.get<uint64_t>("mebibytes"));
    ReplayTrace trace(path, plan, spare_cpus());
    std::cout << (arguments.get("chain") == "loopback" ? run_loopback : run_chain)(arguments, trace)
              << '\n';
}

/// Checks the inputs of a run as either host would read them, and describes the replay.
void plan_command(const Arguments &arguments) {
    const ReplayPlan plan = read_plan(arguments);
    Json names = Json::array();
    for (const std::string &placement : arguments.list("placement"))
        names.push_back(Placement::parse(placement).name());
    if (const std::string profile = arguments.text("profile"); !profile.empty())
        load_profile_for(Machine::real(), profile);
    const RoutesFile routes = read_or_generate_routes(arguments.text("routes"),
                                                      arguments.get<unsigned>("route-count"), 1);
    const TraceTotals totals = ReplayTrace::scan(arguments.get("trace"), plan);
    const double pass_ns = Pacer(plan, totals).length_ns(totals.pass_length);
    const Json result = {{"trace", summary(totals)},
                         {"placements", names},
                         {"routes", routes.routes.size()},
                         {"routes_warning", routes.warning},
                         {"flat_out", plan.rate.unit == Rate::Unit::flat_out},
                         {"pass_seconds", pass_ns / ns_per_second}};
    std::cout << result.dump() << '\n';
}

} // namespace nearslice
