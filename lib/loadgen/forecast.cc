#include "loadgen/forecast.hh"

#include "loadgen/pacer.hh"

#include <cmath>

namespace nearslice {
namespace {

uint64_t most_passes(const ReplayPlan &plan, const TraceTotals &totals, double pass_ns) {
    const auto passes_in = [&](uint64_t time_ns) {
        if (time_ns == 0 || pass_ns == 0)
            return time_ns ? HUGE_VAL : 0;
        const double passes = static_cast<double>(time_ns) / pass_ns;
        const double deviation = std::sqrt(passes / static_cast<double>(totals.frames));
        return passes + (plan.rate.poisson ? 5 * deviation : 0);
    };
    const double measured = std::min(plan.loops ? static_cast<double>(plan.loops) : HUGE_VAL,
                                     plan.duration_ns ? passes_in(plan.duration_ns) : HUGE_VAL);
    return static_cast<uint64_t>(
        std::min<double>(std::ceil(passes_in(plan.warm_up_ns) + measured), fresh_passes));
}

} // namespace

Forecast::Forecast(const ReplayPlan &plan, const TraceTotals &totals)
    : pass_ns(Pacer(plan, totals).length_ns(totals.pass_length)),
      flows_per_pass(totals.flows.value_or(FlowCensus::Counts{})),
      opening_passes(plan.fresh_flows ? most_passes(plan, totals, pass_ns) : 1) {}

Json flows_summary(const Forecast &forecast) {
    const auto [ipv4, ipv6] = forecast.flows_per_pass;
    return {{"ipv4", ipv4 * forecast.opening_passes},
            {"ipv6", ipv6 * forecast.opening_passes},
            {"ipv4_per_pass", ipv4},
            {"ipv6_per_pass", ipv6},
            {"opening_passes", forecast.opening_passes}};
}

} // namespace nearslice
