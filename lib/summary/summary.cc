#include "summary/summary.hh"

#include "chain/drop.hh"
#include "loadgen/meter.hh"
#include "loadgen/replayer.hh"
#include "memory/pool_set.hh"
#include "memory/slice_tally.hh"

#include <cmath>
#include <nlohmann/json.hpp>

namespace nearslice {
namespace {

double to_tenths(double value) {
    return std::round(value * 10) / 10;
}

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

Json summary(const SliceMap &map) {
    Json cpus = Json::array();
    for (const auto &[cpu, latencies] : map.latencies()) {
        Json cycles = Json::array();
        for (const double latency : latencies)
            cycles.push_back(to_tenths(latency));
        cpus.push_back({{"cpu", cpu},
                        {"latency_cycles", cycles},
                        {"nearest", map.slices() ? Json(map.nearest(cpu)) : Json()}});
    }
    return {{"method", map.method_name()}, {"slices", map.slices()}, {"cpus", cpus}};
}

Json summary(const PoolSet &pools) {
    const bool placed = pools.placement() != Placement::stock;
    Json cores = Json::array();
    for (const auto &[cpu, mbufs] : pools.request().mbufs_by_cpu)
        cores.push_back(
            {{"cpu", cpu},
             {"name", std::string(pools.pool(cpu)->name)},
             {"mbufs", mbufs},
             {"slice", placed ? Json(target_slice(pools.map(), cpu, pools.placement())) : Json()}});
    return {{"requested", placement_name(pools.request().placement)},
            {"layout", placement_name(pools.placement())},
            {"reason", pools.reason()},
            {"bytes", pools.bytes()},
            {"pools", cores},
            {"map", summary(pools.map())}};
}

Json summary(const SliceCounts &counts) {
    return {{"headers", counts.headers},
            {"placed", counts.placed},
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
