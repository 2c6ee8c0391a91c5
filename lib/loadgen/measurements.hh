// What a meter has found.
#pragma once

#include "base/json.hh"
#include "loadgen/histogram.hh"

#include <string>

namespace nearslice {

/// Every frame received is timed, warm-up, foreign or untimed.
struct ArrivalCounts {
    uint64_t received = 0;
    uint64_t bytes = 0;
    uint64_t timed = 0; ///< each gave a sample, duplicates too
    uint64_t warm_up = 0;
    uint64_t foreign = 0;    ///< not the generator's
    uint64_t duplicated = 0; ///< copies after the first
    uint64_t reordered = 0;  ///< first copies that came after a later packet, on one thread
    uint64_t lost = 0;       ///< timed packets of which no copy has come
    uint64_t first_ns = UINT64_MAX;
    uint64_t last_ns = 0;

    /// Frames with no stamp of the generator's.
    uint64_t unstamped() const { return received - timed - warm_up; }

    /// `amount` per second, from the first arrival to the last; 0 without two arrivals.
    double per_second(uint64_t amount) const {
        if (last_ns <= first_ns)
            return 0;
        const auto frames = static_cast<double>(received);
        return static_cast<double>(amount) * (frames - 1) / frames * 1e9 /
               static_cast<double>(last_ns - first_ns);
    }
};

/// One second's arrivals. The latencies mean nothing without samples.
struct Second {
    uint64_t received = 0;
    uint64_t bytes = 0;
    uint64_t missing = 0; ///< at its end: packets not yet seen, though a later one was
    uint64_t samples = 0;
    uint64_t min_ns = 0;
    double mean_ns = 0;
    uint64_t p50_ns = 0;
    uint64_t p99_ns = 0;
    uint64_t max_ns = 0;
};

struct Measurements : ArrivalCounts {
    Histogram latency_ns;           ///< from the actual send time
    Histogram scheduled_latency_ns; ///< from the scheduled send time, so generator stalls count
    std::vector<Second> series;     ///< from the first arrival; the last second may be a part
    uint64_t sample_log_pauses = 0;
};

Json summary(const Measurements &found);
/// Returns the summary's `series` as CSV, with a line of names.
std::string series_csv(const Measurements &found);

} // namespace nearslice
