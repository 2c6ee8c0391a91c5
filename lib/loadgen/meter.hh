// Reads the stamps of frames that have come back.
#pragma once

#include "loadgen/histogram.hh"
#include "loadgen/stamp.hh"

namespace nearslice {

/// One thread's measurements. It needs the generator's clock, and so its machine.
struct Meter {
    uint64_t received = 0;
    uint64_t bytes = 0;
    uint64_t first_ns = UINT64_MAX;
    uint64_t last_ns = 0;
    Histogram latency_ns;           ///< from the actual send time; a sample for each stamped frame
    Histogram scheduled_latency_ns; ///< from the scheduled send time, so generator stalls count

    void receive(const uint8_t *frame, unsigned frame_bytes, uint64_t now_ns) {
        ++received;
        bytes += frame_bytes;
        first_ns = std::min(first_ns, now_ns);
        last_ns = now_ns;
        const std::optional<PayloadSpan> payload = find_payload(frame, frame_bytes);
        if (!payload || !payload->holds_stamp())
            return;
        const auto stamp = load<Stamp>(frame + payload->stamp_at());
        if (const std::optional<uint64_t> age_ns = stamp.age_ns(now_ns)) {
            latency_ns.add(*age_ns);
            scheduled_latency_ns.add(*age_ns + stamp.lag_ns);
        }
    }

    Meter &operator+=(const Meter &other) {
        received += other.received;
        bytes += other.bytes;
        first_ns = std::min(first_ns, other.first_ns);
        last_ns = std::max(last_ns, other.last_ns);
        latency_ns += other.latency_ns;
        scheduled_latency_ns += other.scheduled_latency_ns;
        return *this;
    }

    uint64_t unstamped() const { return received - latency_ns.count(); }

    /// `amount` per second, from the first arrival to the last; 0 without two arrivals.
    double per_second(uint64_t amount) const {
        if (last_ns <= first_ns)
            return 0;
        const auto frames = static_cast<double>(received);
        return static_cast<double>(amount) * (frames - 1) / frames * 1e9 /
               static_cast<double>(last_ns - first_ns);
    }
};

} // namespace nearslice
