#include "summary/summary.hh"

#include "base/topology.hh"
#include "chain/verdict.hh"
#include "loadgen/meter.hh"
#include "loadgen/replayer.hh"
#include "memory/pool_set.hh"
#include "memory/slice_tally.hh"

#include <cmath>
#include <nlohmann/json.hpp>

namespace nearslice {
namespace {

Json statistics(const Histogram &samples) {
    if (samples.count() == 0)
        return nullptr;
    return {{"min", samples.min()},          {"mean", to_tenths(samples.mean())},
            {"p50", samples.quantile(0.5)},  {"p75", samples.quantile(0.75)},
            {"p90", samples.quantile(0.9)},  {"p95", samples.quantile(0.95)},
            {"p99", samples.quantile(0.99)}, {"p99.9", samples.quantile(0.999)},
            {"max", samples.max()}};
}

/// Pairs of a fraction and its quantile: each hundredth, then ever finer steps into the tail.
Json distribution(const Histogram &samples) {
    Json points = Json::array();
    if (samples.count() == 0)
        return points;
    const auto add = [&](int steps, double per_whole) {
        points.push_back({steps / per_whole, samples.quantile(steps / per_whole)});
    };
    for (int hundredths = 0; hundredths < 99; ++hundredths)
        add(hundredths, 100);
    for (int thousandths = 990; thousandths < 999; ++thousandths)
        add(thousandths, 1000);
    for (int ten_thousandths = 9990; ten_thousandths <= 10000; ++ten_thousandths)
        add(ten_thousandths, 10000);
    return points;
}

} // namespace

Json to_tenths(const std::vector<double> &values) {
    Json rounded = Json::array();
    for (const double value : values)
        rounded.push_back(to_tenths(value));
    return rounded;
}

Json summary(const SliceMap &map) {
    const Topology topology;
    Json cpus = Json::array();
    for (const auto &[cpu, latencies] : map.latencies())
        cpus.push_back({{"cpu", cpu},
                        {"core", topology.core_of(cpu)},
                        {"llc", topology.llc_of(cpu)},
                        {"node", topology.node_of(cpu)},
                        {"latency_cycles", to_tenths(latencies)},
                        {"nearest", map.slices() ? Json(map.order(cpu).front()) : Json()}});
    const SliceMap::Origin &origin = map.origin();
    return {{"method", method_name(map.method())},
            {"slices", map.slices()},
            {"function", origin.function ? Json(origin.function->name) : Json()},
            {"from_profile", origin.from_profile},
            {"fallback", origin.fallback},
            {"notes", origin.notes},
            {"cpus", cpus}};
}

Json summary(const PoolSet &pools) {
    const bool placed = pools.placement().kind != Placement::stock;
    Json cores = Json::array();
    for (const auto &[cpu, mbufs] : pools.request().mbufs_by_cpu) {
        const DriftFollower *follower = pools.follower(cpu);
        cores.push_back({{"cpu", cpu},
                         {"name", std::string(pools.pool(cpu)->name)},
                         {"mbufs", mbufs},
                         {"slices", members(placed ? pools.aim(cpu).current() : 0)},
                         {"moves", pools.aim(cpu).moves()},
                         {"drift_cost", follower ? follower->cost() : 0}});
    }
    return {{"requested", pools.request().placement.name()},
            {"layout", pools.placement().name()},
            {"reason", pools.reason()},
            {"follows_drift", pools.why_fixed().empty()},
            {"why_fixed", pools.why_fixed()},
            {"bytes", pools.bytes()},
            {"pools", cores},
            {"map", summary(pools.map())}};
}

Json summary(const SliceCounts &counts) {
    return {{"headers", counts.headers},
            {"placed", counts.placed},
            {"stale", counts.stale},
            {"placed_fraction", counts.placed_fraction()},
            {"per_slice", counts.per_slice}};
}

Json summary(const Verdicts &verdicts) {
    Json drops = Json::object();
    verdicts.for_each_drop([&](const char *reason, uint64_t packets) { drops[reason] = packets; });
    return drops;
}

Json summary(const ReplayTrace &trace) {
    const LoadCounts &counts = trace.counts();
    return {{"frames", trace.frames().size()},
            {"bytes", trace.total_bytes()},
            {"checksums_repaired", counts.checksums_repaired},
            {"padded", counts.padded},
            {"grown", counts.grown},
            {"unstampable", counts.unstampable},
            {"segmented", counts.segmented},
            {"skipped_oversized", counts.skipped_oversized},
            {"skipped_link_type", counts.skipped_link_type},
            {"warnings", trace.warnings()}};
}

Json summary(const ReplayCounts &counts) {
    return {{"sent", counts.sent},
            {"bytes", counts.bytes},
            {"requested_pps",
             counts.requested_pps > 0 ? Json(to_tenths(counts.requested_pps)) : Json()},
            {"achieved_pps", to_tenths(counts.achieved_pps)}};
}

Json summary(const Meter &meter) {
    return {{"received", meter.received},
            {"unstamped", meter.unstamped()},
            {"received_pps", to_tenths(meter.per_second(meter.received))},
            {"received_bps", std::round(meter.per_second(8 * meter.bytes))},
            {"latency_ns", statistics(meter.latency_ns)},
            {"scheduled_latency_ns", statistics(meter.scheduled_latency_ns)},
            {"latency_cdf", distribution(meter.latency_ns)}};
}

template <typename Subject>
std::string summary_text(const Subject &subject) {
    return summary(subject).dump(-1, ' ', false, Json::error_handler_t::replace);
}

template std::string summary_text(const SliceMap &);
template std::string summary_text(const PoolSet &);
template std::string summary_text(const SliceCounts &);
template std::string summary_text(const Verdicts &);
template std::string summary_text(const ReplayTrace &);
template std::string summary_text(const ReplayCounts &);
template std::string summary_text(const Meter &);

} // namespace nearslice
