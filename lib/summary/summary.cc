#include "summary/summary.hh"

#include "base/topology.hh"
#include "chain/verdict.hh"
#include "loadgen/measurements.hh"
#include "loadgen/replay_counts.hh"
#include "loadgen/replay_trace.hh"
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

Json by_second(const std::vector<Second> &series) {
    Json rows = Json::array();
    for (const Second &second : series) {
        const auto timed = [&](const Json &value) { return second.samples ? value : Json(); };
        rows.push_back({{"second", rows.size()},
                        {"received", second.received},
                        {"bytes", second.bytes},
                        {"missing", second.missing},
                        {"samples", second.samples},
                        {"min_ns", timed(second.min_ns)},
                        {"mean_ns", timed(to_tenths(second.mean_ns))},
                        {"p50_ns", timed(second.p50_ns)},
                        {"p99_ns", timed(second.p99_ns)},
                        {"max_ns", timed(second.max_ns)}});
    }
    return rows;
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

Json summary(const NormalCounts &counts) {
    return {{"checksums_repaired", counts.checksums_repaired},
            {"padded", counts.padded},
            {"lengths_clamped", counts.lengths_clamped},
            {"fcs_removed", counts.fcs_removed},
            {"headers_made_up", counts.headers_made_up},
            {"segmented", counts.segmented},
            {"cut", counts.cut},
            {"skipped_oversized", counts.skipped_oversized},
            {"skipped_link_type", counts.skipped_link_type},
            {"skipped_truncated", counts.skipped_truncated},
            {"steps_back", counts.steps_back},
            {"gaps_capped", counts.gaps_capped}};
}

Json summary(const TraceFacts &facts) {
    Json fields = {{"frames", facts.frames},
                   {"bytes", facts.bytes},
                   {"synthetic", facts.synthetic == facts.frames},
                   {"grown", facts.grown},
                   {"unstampable", facts.unstampable}};
    fields.update(summary(facts.counts));
    fields["warnings"] = facts.warnings;
    return fields;
}

Json summary(const ReplayTrace &trace) {
    Json fields = summary(trace.facts());
    fields["memory_bytes"] = trace.memory_bytes();
    fields["streams"] = trace.streams();
    fields["failure"] = trace.failure();
    return fields;
}

Json summary(const ReplayCounts &counts) {
    const auto in_bits = [&](double rate) {
        return counts.rate.in_bits() ? Json(round_rate(rate, 0)) : Json();
    };
    return {{"sent", counts.sent},
            {"bytes", counts.bytes},
            {"timed", counts.timed},
            {"warm_up", counts.warm_up()},
            {"requested_pps",
             counts.requested_pps() > 0 ? Json(round_rate(counts.requested_pps(), 1)) : Json()},
            {"achieved_pps", round_rate(counts.achieved_pps(), 1)},
            {"requested_bps", in_bits(counts.rate.value)},
            {"achieved_bps", in_bits(counts.achieved_bps())},
            {"longest_lag_ns", counts.longest_lag_ns},
            {"bottleneck", counts.bottleneck() ? Json(counts.bottleneck()) : Json()}};
}

Json summary(const Measurements &found) {
    return {{"received", found.received},
            {"samples", found.timed},
            {"warm_up", found.warm_up},
            {"unstamped", found.unstamped()},
            {"lost", found.lost},
            {"duplicated", found.duplicated},
            {"reordered", found.reordered},
            {"foreign", found.foreign},
            {"received_pps", round_rate(found.per_second(found.received), 1)},
            {"received_bps", round_rate(found.per_second(8 * found.bytes), 0)},
            {"latency_ns", statistics(found.latency_ns)},
            {"scheduled_latency_ns", statistics(found.scheduled_latency_ns)},
            {"latency_cdf", distribution(found.latency_ns)},
            {"series", by_second(found.series)},
            {"sample_log_pauses", found.sample_log_pauses}};
}

std::string series_csv(const Measurements &found) {
    const Json names = by_second({Second{}})[0];
    std::string text;
    for (const auto &field : names.items())
        text += field.key() + ",";
    for (const Json &row : by_second(found.series)) {
        text.back() = '\n';
        for (const Json &value : row)
            text += (value.is_null() ? "" : value.dump()) + ",";
    }
    text.back() = '\n';
    return text;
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
template std::string summary_text(const Measurements &);

} // namespace nearslice
