#include "loadgen/testbed.hh"

#include "base/error.hh"
#include "pool/dpdk_memory.hh"
#include "pool/pool_report.hh"
#include "slice/probe.hh"

#include <cpuid.h>
#include <rte_cycles.h>

namespace nearslice {
namespace {

PoolRequest pool_request(const TestbedConfig &config, unsigned arm) {
    const size_t in_rings = 2 * size_t{config.queue_capacity()};
    constexpr size_t in_caches = 1024;
    PoolRequest request;
    request.mbufs_by_cpu[config.chain_cpu] =
        in_rings + config.ring_depth + in_caches + config.held_by_chain;
    request.placement = config.arms[arm].placement;
    request.drift = config.drift;
    request.lap = config.lap();
    request.format = config.format;
    return request;
}

} // namespace

void check_receiver(const TestbedConfig &config) {
    constexpr unsigned max_ring_depth = 32768;
    if (!rte_is_power_of_2(config.ring_depth) || config.ring_depth < 2 * Replayer::max_burst ||
        config.ring_depth > max_ring_depth)
        throw InputError("a ring cannot have ", config.ring_depth, " buffers: give a power of two ",
                         "from ", 2 * Replayer::max_burst, " to ", max_ring_depth);
    if (config.burst == 0 || config.burst > Replayer::max_burst)
        throw InputError("a burst cannot have ", config.burst, " packets: give 1 to ",
                         Replayer::max_burst);
    unsigned unused = 0;
    unsigned features = 0;
    __get_cpuid_count(7, 0, &unused, &unused, &features, &unused);
    if (config.demote_headers && !(features & bit_CLDEMOTE))
        throw InputError("this processor has no CLDEMOTE instruction: leave that option out");
}

Testbed::Link::Link(unsigned capacity)
    : _ring(rte_ring_create(unique_dpdk_name().c_str(), capacity, SOCKET_ID_ANY,
                            RING_F_SP_ENQ | RING_F_SC_DEQ),
            rte_ring_free) {
    if (!_ring)
        throw_out_of_dpdk_memory(capacity * sizeof(void *), "a ring", SOCKET_ID_ANY);
}

unsigned Testbed::Link::send(unsigned arm, rte_mbuf **mbufs, unsigned count) {
    for (unsigned i = 0; i < count; ++i)
        mbufs[i]->port = arm;
    const unsigned sent =
        rte_ring_sp_enqueue_burst(_ring.get(), reinterpret_cast<void **>(mbufs), count, nullptr);
    if (sent < count)
        rte_pktmbuf_free_bulk(mbufs + sent, count - sent);
    return sent;
}

Testbed::Arm::Arm(const TestbedConfig &config, unsigned number, SliceMap &map,
                  ReplayTrace &own_trace)
    : pools(pool_request(config, number), map), trace(own_trace),
      source(trace, 0, pools.pool(config.chain_cpu),
             config.loopback ? std::nullopt : std::optional(config.ring_depth)),
      meter(1, config.arms[number].files), director(pools.director(config.chain_cpu)),
      counter(map, config.chain_cpu, pools.target(config.chain_cpu)) {
    meter.expect(0, 1);
    meter.report_to(source.replayer().returns());
}

Testbed::Testbed(const TestbedConfig &config, SliceMap &map)
    : _config(config), _map(map), _out(config.queue_capacity()), _back(config.queue_capacity()),
      _random(config.seed), _chain_polls(config.loopback) {
    if (config.arms.empty() || config.arms.size() > TestbedConfig::max_arms)
        throw InputError("a testbed takes 1 to ", TestbedConfig::max_arms, " arms: give fewer");

    // A trace that streams has one place, so each arm needs its own, with a share of the memory.
    ReplayPlan plan = config.plan;
    const CaptureFiles files(config.trace);
    _traces.emplace_back(files, plan, spare_cpus());
    if (_traces.front().streams() && config.arms.size() > 1) {
        plan.memory_bytes =
            std::max(_traces.front().memory_bytes() / config.arms.size(), ReplayTrace::min_bytes);
        for (_traces.clear(); _traces.size() < config.arms.size();)
            _traces.emplace_back(files, plan, spare_cpus());
    }
    for (unsigned number = 0; number < config.arms.size(); ++number)
        if (Director *director =
                _arms.emplace_back(config, number, map, _traces[number % _traces.size()]).director)
            _directors.push_back(director);
}

bool Testbed::generate() {
    if (!_chain_polls)
        return true;
    if (_now_ns == 0) {
        _generator_watch.start(_now_ns = steady_ns());
        for (Arm &arm : _arms)
            arm.turn_ended_ns = _now_ns;
    }
    _generator_watch.after_own_work(_now_ns = steady_ns());
    if (!_arm && !next_turn()) {
        receive(0);
        return awaits_late_packets();
    }
    while (_now_ns < _turn_end_ns && !_arm->source.replayer().done())
        receive(send());
    if (_arms.size() == 1 && !_arm->source.replayer().done()) {
        _turn_end_ns = _now_ns + turn_ns; // an arm that is alone is never interrupted
        return true;
    }

    // The arm's clock runs on while its queue drains, so any backlog is there again in its next
    // turn.
    send_held();
    for (const uint64_t return_ns = _now_ns + turn_ns; _now_ns < return_ns;) {
        const bool all_served =
            _config.loopback || _served.load(std::memory_order_acquire) == _enqueued;
        receive(0);
        if (all_served && _last_arrival_ns != _now_ns) {
            std::exchange(_arm, nullptr)->turn_ended_ns = _now_ns;
            break;
        }
    }
    return true;
}

/// Returns false if every arm has sent all its packets.
bool Testbed::next_turn() {
    if (_turns_left.empty()) {
        for (unsigned number = 0; number < _arms.size(); ++number)
            if (!_arms[number].source.replayer().done())
                _turns_left.push_back(number);
        _random.shuffle(_turns_left);
    }
    if (_turns_left.empty())
        return false;
    _arm = &_arms[_arm_number = _turns_left.back()];
    _turns_left.pop_back();
    _arm_to_serve.store(_arm_number, std::memory_order_relaxed);
    _arm->trace.start_ns(_arm->turn_ended_ns); // which counts only before the first turn
    _arm->paused_ns += _now_ns - _arm->turn_ended_ns;
    _turn_end_ns = _now_ns + turn_ns;
    return true;
}

/// A chain that has queues or timers may still hold packets when the last has been served.
bool Testbed::awaits_late_packets() const {
    const uint64_t silence_ns = _chain_defers ? 200'000'000 : 5'000'000;
    return _now_ns < std::max(_last_arrival_ns, _turn_end_ns) + silence_ns;
}

unsigned Testbed::send() {
    Mbufs mbufs;
    const unsigned count = _arm->source.poll(mbufs, _arm->paused_ns);
    if (count == 0)
        return 0;
    for (unsigned i = 0; i < count; ++i) {
        mbufs[i]->hash.usr = !_arm->source.replayer().warming_up();
        if (_config.demote_headers)
            asm volatile("cldemote %0" : : "m"(*rte_pktmbuf_mtod(mbufs[i], char *)));
    }
    std::copy_n(mbufs.begin(), count, &_held[_held_count]);
    if ((_held_count += count) >= _config.burst)
        send_held();
    return count;
}

void Testbed::send_held() {
    const unsigned count = std::exchange(_held_count, 0);
    const unsigned sent = (_config.loopback ? _back : _out).send(_arm_number, _held.data(), count);
    _arm->refused += count - sent;
    _enqueued += sent;
}

/// Measures what has come back, and reads the clock. Since the last reading `sent` packets went.
void Testbed::receive(unsigned sent) {
    constexpr uint64_t own_ns_per_packet = 500;
    Mbufs mbufs;
    const unsigned count = _back.receive(mbufs);
    const bool measured = _last_arrival_ns == _now_ns;
    _now_ns = steady_ns();
    _generator_watch.after_own_work(_now_ns, (sent + measured * _last_count) * own_ns_per_packet);
    if (count == 0) {
        if (sent == 0)
            _generator_watch.idle();
        return;
    }
    _last_arrival_ns = _now_ns;
    _last_count = count;
    const uint64_t disturbed_until_ns =
        std::max(_generator_watch.disturbed_until_ns(), _chain_watch.disturbed_until_ns());

    // A packet that a chain has held may come back in another arm's turn.
    std::array<Meter::Frame, Meter::max_burst> frames;
    for (unsigned first = 0, end = 0; first < count; first = end) {
        Arm &arm = _arms[mbufs[first]->port];
        for (; end < count && mbufs[end]->port == mbufs[first]->port; ++end)
            frames[end] = {rte_pktmbuf_mtod(mbufs[end], const uint8_t *), mbufs[end]->data_len};
        const uint64_t paused_ns = arm.paused_ns + (&arm == _arm ? 0 : _now_ns - arm.turn_ended_ns);
        const Meter::Samples samples =
            arm.meter.receive(0, &frames[first], end - first, _now_ns, paused_ns);
        for (unsigned i = 0; i < samples.count; ++i)
            if (const Sample &one = samples.all[i];
                _now_ns - one.latency_ns - one.lag_ns > disturbed_until_ns)
                arm.stall_free_ns.add(one.latency_ns);
    }
    rte_pktmbuf_free_bulk(mbufs.data(), count);
}

void Testbed::send_back(unsigned number, rte_mbuf **mbufs, unsigned count) {
    Arm &arm = _arms[number];
    arm.passed += count;
    if (!_in_burst) {
        arm.passed_later += count;
        _chain_defers.store(true, std::memory_order_relaxed);
    }
    arm.drops[Verdict::tx_queue_full] += count - _back.send(number, mbufs, count);
}

void Testbed::finish() {
    for (Arm &arm : _arms)
        arm.meter.finish();
}

std::vector<Json> Testbed::records() {
    const bool any_placed = std::any_of(_arms.begin(), _arms.end(), [](const Arm &arm) {
        return arm.pools.placement().kind != Placement::stock;
    });
    const std::optional<SliceMap> map_after =
        any_placed ? remeasure(Machine::real(), _map) : std::nullopt;
    std::vector<Json> all;
    for (const Arm &arm : _arms) {
        const ReplayCounts sent = arm.source.replayer().counts();
        VerdictCounts drops = arm.drops;
        drops[Verdict::rx_queue_full] += arm.refused;
        SliceCounts headers;
        arm.counter.add_to(headers);
        const double service_ns = static_cast<double>(arm.service_ns) /
                                  static_cast<double>(std::max<uint64_t>(arm.timed_packets, 1));
        const Json chain = {
            {"arrived", arm.arrived},
            {"passed", arm.passed},
            {"passed_later", arm.passed_later},
            {"timed", arm.timed_packets},
            {"service_ns", service_ns},
            {"service_cycles", service_ns * static_cast<double>(rte_get_tsc_hz()) / 1e9}};
        all.push_back(
            {{"generator", summary(sent)},
             {"trace", summary(arm.trace)},
             {"meter", summary(arm.meter.measurements(sent))},
             {"stall_free_latency_ns", summary(arm.stall_free_ns)},
             {"stall_free_samples", arm.stall_free_ns.count()},
             {"stalls",
              {{"generator", summary(_generator_watch)}, {"chain", summary(_chain_watch)}}},
             {"chain", chain},
             {"dropped", summary(drops)},
             {"pools", summary(arm.pools)},
             {"headers", summary(headers)},
             {"map_after", map_after ? summary(*map_after) : Json()}});
    }
    return all;
}

} // namespace nearslice
