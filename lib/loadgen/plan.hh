// All that a user says of a replay.
#pragma once

#include "loadgen/rate.hh"
#include "trace/normaliser.hh"

namespace nearslice {

struct ReplayPlan {
    Rate rate;
    uint64_t loops = 1;       ///< passes over the trace; 0 for no limit
    uint64_t duration_ns = 0; ///< 0 for no limit. The first limit reached ends the replay.
    uint64_t warm_up_ns = 0; ///< of packets that are not measured, before the limits start to count
    bool fresh_flows = false;
    uint64_t seed = 1;         ///< of Poisson gaps
    unsigned shares = 1;       ///< cores, among which the flows are divided
    unsigned first_stream = 0; ///< the first share's
    NormalForm form{};
    uint64_t memory_bytes = 0; ///< a larger trace streams; 0 for half of what is available
};

} // namespace nearslice
