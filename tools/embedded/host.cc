// The embedded host: a testbed with the built-in chains, without FastClick.
#include "base/json.hh"
#include "command.hh"
#include "embedded/chain.hh"
#include "job.hh"
#include "loadgen/forecast.hh"
#include "loadgen/testbed.hh"
#include "net/forwarding.hh"
#include "pool/dpdk_memory.hh"
#include "router/routes.hh"
#include "slice/probe.hh"

#include <atomic>
#include <iostream>
#include <rte_launch.h>

namespace nearslice {
namespace {

/// The NAPT and the balancer each hold fragments in both directions.
constexpr unsigned max_held_by_chain = 4 * Fragments::max_held;

/// The arms' chains, and the loop of the core that runs them.
class ChainCore {
public:
    ChainCore(const Arguments &arguments, Testbed &testbed) : _testbed(testbed) {
        const ChainConfig config(arguments);
        const RoutesFile file =
            read_or_generate_routes(arguments.text("routes"), config.generated_routes, 1);
        _passed.reserve(Burst::capacity + max_held_by_chain);
        for (const std::string &name : arguments.list("chain"))
            if (auto &chain = _chains.emplace_back(); name == "router-napt-lb")
                chain.emplace(config, file.routes,
                              [this](rte_mbuf **mbufs, unsigned count) { pass(mbufs, count); });
    }

    static int run(void *self) {
        for (ChainCore &core = *static_cast<ChainCore *>(self); !core._stop;)
            core.poll();
        return 0;
    }

    void stop() { _stop = true; }

    VerdictCounts drops(unsigned arm) const {
        return _chains[arm] ? _chains[arm]->verdicts() : VerdictCounts();
    }

private:
    void poll() {
        constexpr uint64_t patience_ns = 100'000;
        const auto process = [this](unsigned arm, rte_mbuf **mbufs, unsigned count) {
            for (unsigned i = 0; i < count; ++i)
                __builtin_prefetch(rte_pktmbuf_mtod(mbufs[i], void *));
            _chains[arm] ? _chains[arm]->process(mbufs, count) : pass(mbufs, count);
        };
        _testbed.serve(patience_ns, process, [this](unsigned arm, bool) { send_back(arm); });
        for (unsigned arm = 0; arm < _chains.size(); ++arm)
            if (_chains[arm]) {
                _chains[arm]->housekeeping();
                send_back(arm);
            }
    }

    void pass(rte_mbuf **mbufs, unsigned count) {
        for (unsigned i = 0; i < count; ++i)
            swap_mac_addresses(rte_pktmbuf_mtod(mbufs[i], uint8_t *));
        _passed.insert(_passed.end(), mbufs, mbufs + count);
    }

    void send_back(unsigned arm) {
        if (!_passed.empty())
            _testbed.send_back(arm, _passed.data(), _passed.size());
        _passed.clear();
    }

    Testbed &_testbed;
    std::deque<std::optional<RouterNaptLb>> _chains; ///< empty for simple forwarding
    std::vector<rte_mbuf *> _passed;
    std::atomic<bool> _stop{false};
};

/// Reads LoadGen's settings, which mean here what its keywords do.
ReplayPlan read_plan(const Arguments &arguments) {
    ReplayPlan plan;
    plan.rate = parse_rate(arguments.get("rate"));
    plan.duration_ns = arguments.nanoseconds("duration").value_or(0);
    plan.loops = arguments.find<uint64_t>("loops").value_or(plan.duration_ns ? 0 : 1);
    plan.warm_up_ns = arguments.nanoseconds("warm-up").value_or(0);
    plan.fresh_flows = arguments.get<bool>("fresh-flows");
    plan.two_way = arguments.find<bool>("two-way").value_or(false);
    plan.inside = Networks(arguments.text("inside"));
    plan.max_hold_ns = arguments.nanoseconds("max-hold").value_or(plan.max_hold_ns);
    plan.normaliser = read_normaliser_config(arguments);
    plan.memory_bytes = arguments.size("memory");
    return plan;
}

/// Reads the settings that say how packets reach the chain.
TestbedConfig read_receiver(const Arguments &arguments) {
    TestbedConfig config;
    config.plan = read_plan(arguments);
    config.ring_depth = arguments.get<unsigned>("ring");
    config.burst = arguments.get<unsigned>("burst");
    config.demote_headers = arguments.get<bool>("cldemote");
    check_receiver(config);
    return config;
}

TestbedConfig read_config(const Arguments &arguments) {
    TestbedConfig config = read_receiver(arguments);
    config.trace = arguments.list("trace");
    config.drift = parse_drift(arguments.get("drift"));
    config.chain_cpu = arguments.two_cpus()[1];
    config.held_by_chain = max_held_by_chain;
    config.seed = arguments.get<uint64_t>("seed");
    config.loopback = arguments.list("chain").at(0) == "loopback";
    const std::vector<std::string> samples = arguments.list("samples");
    for (const std::string &placement : arguments.list("placement")) {
        const MeterFiles files = {
            arguments.text("capture"), samples.empty() ? "" : samples.at(config.arms.size()),
            arguments.find<uint64_t>("samples-held").value_or(SampleLog::default_capacity)};
        config.arms.push_back({Placement::parse(placement), files});
    }
    return config;
}

} // namespace

/// Replays a trace once for each arm, which has a `chain` and a `placement`. The generator runs on
/// the first CPU, and the chains on the second. A chain is router-napt-lb, forward or loopback.
void embedded_command(const Arguments &arguments) {
    const TestbedConfig config = read_config(arguments);
    start_private_eal(arguments.two_cpus(), arguments.get<uint64_t>("mebibytes"));
    SliceMap map = config.loopback ? SliceMap(Method::none, {{config.chain_cpu, {}}})
                                   : select_map(Machine::real(), {config.chain_cpu},
                                                {Source::automatic, arguments.text("profile")});
    Testbed testbed(config, map);
    ChainCore chains(arguments, testbed);
    if (!config.loopback)
        rte_eal_remote_launch(ChainCore::run, &chains, 1);
    while (testbed.generate()) {
    }
    chains.stop();
    rte_eal_wait_lcore(1);
    testbed.finish();

    std::vector<Json> records = testbed.records();
    for (unsigned arm = 0; arm < records.size(); ++arm)
        records[arm].set("chain_drops", summary(chains.drops(arm)));
    std::cout << Json{{"arms", records}} << '\n';
}

/// Checks the inputs of a run as either host would read them, and describes the replay.
void plan_command(const Arguments &arguments) {
    const TestbedConfig receiver = read_receiver(arguments);
    const ReplayPlan &plan = receiver.plan;
    Json names = Json::array();
    for (const std::string &placement : arguments.list("placement"))
        names.push_back(Placement::parse(placement).name());
    if (const std::string profile = arguments.text("profile"); !profile.empty())
        load_profile_for(Machine::real(), profile);
    const RoutesFile routes = read_or_generate_routes(arguments.text("routes"),
                                                      arguments.get<unsigned>("route-count"), 1);
    const TraceTotals totals = ReplayTrace::scan(arguments.list("trace"), plan);
    const Forecast forecast(plan, totals);
    const bool flat_out = plan.rate.unit == Rate::Unit::flat_out;
    const unsigned burst = flat_out ? Replayer::max_burst : receiver.burst;
    const Json result = {{"trace", summary(totals)},
                         {"flows", flows_summary(forecast)},
                         {"placements", names},
                         {"trial_packets", LayoutTrial::usual_packets(receiver.lap(), burst)},
                         {"routes", routes.routes.size()},
                         {"routes_warning", routes.warning},
                         {"flat_out", flat_out},
                         {"pass_seconds", forecast.pass_ns / ns_per_second}};
    std::cout << result.dump() << '\n';
}

} // namespace nearslice
