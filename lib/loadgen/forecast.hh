// What a replay will do, as far as a survey of its trace tells before it starts.
#pragma once

#include "loadgen/block_loader.hh"

namespace nearslice {

struct Forecast {
    /// `totals` are those of ReplayTrace::scan() for the same plan.
    Forecast(const ReplayPlan &plan, const TraceTotals &totals);

    double pass_ns; ///< 0 when flat out
    FlowCensus::Counts flows_per_pass;

    /// The most passes that open flows, the warm-up's included. It is 1 without fresh flows. A time
    /// limit does not bound the passes of a replay that is flat out, so there it is `fresh_passes`.
    uint64_t opening_passes;
};

/// Returns the most flows that the replay opens, and those of one pass.
Json flows_summary(const Forecast &forecast);

} // namespace nearslice
