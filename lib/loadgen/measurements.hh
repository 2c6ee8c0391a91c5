// What a meter has found: counts, histograms of latency, and a log of every sample.
#pragma once

#include "base/json.hh"
#include "base/output_file.hh"
#include "base/pages.hh"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace nearslice {

/// A histogram in constant memory. Its log-linear buckets are exact to 1,023, and then 512 to each
/// doubling, so a quantile is within 0.1% of a true sample. Minimum, maximum and mean are exact. No
/// value is out of range.
class Histogram {
public:
    [[gnu::always_inline]] void add(uint64_t value) {
        ++_buckets[bucket_of(value)];
        ++_count;
        _sum += value;
        _min = std::min(_min, value);
        _max = std::max(_max, value);
    }

    Histogram &operator+=(const Histogram &other);
    void clear();

    uint64_t count() const { return _count; }

    // These need at least one sample.
    uint64_t min() const { return _min; }
    uint64_t max() const { return _max; }
    double mean() const { return static_cast<double>(_sum) / static_cast<double>(_count); }

    /// Returns the smallest sample that at least `fraction` of all samples do not exceed.
    uint64_t quantile(double fraction) const;

private:
    static constexpr unsigned precision_bits = 9;

    static unsigned bucket_of(uint64_t value) {
        const unsigned shift = 63 - precision_bits - __builtin_clzll(value | 1U << precision_bits);
        return (shift << precision_bits) + static_cast<unsigned>(value >> shift);
    }

    std::vector<uint64_t> _buckets = std::vector<uint64_t>(bucket_of(UINT64_MAX) + 1);
    uint64_t _count = 0;
    __uint128_t _sum = 0;
    uint64_t _min = UINT64_MAX;
    uint64_t _max = 0;
};

/// Returns the minimum, mean, usual percentiles and maximum, or null without samples.
Json summary(const Histogram &samples);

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

    /// Returns how many frames had no stamp of the generator's.
    uint64_t unstamped() const { return received - timed - warm_up; }

    /// Returns `amount` per second from the first arrival to the last, or 0 without two arrivals.
    double per_second(uint64_t amount) const {
        if (last_ns <= first_ns)
            return 0;
        const auto frames = static_cast<double>(received);
        return static_cast<double>(amount) * (frames - 1) / frames * 1e9 /
               static_cast<double>(last_ns - first_ns);
    }
};

/// One second's arrivals. The latencies mean nothing without samples.
struct SecondStats {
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
    std::array<Histogram, 2> latency_by_leg_ns; ///< of a two-way replay's requests and replies
    std::vector<SecondStats> series; ///< from the first arrival; the last second may be a part
    uint64_t sample_log_pauses = 0;
};

Json summary(const Measurements &found);
/// Returns the summary's `directions`, which is null unless the replay was two-way.
Json summary_by_direction(const Measurements &found);
/// Returns the summary's `series` as CSV, with a line of names.
std::string series_csv(const Measurements &found);

struct Sample {
    enum Order : uint8_t { in_order, reordered, duplicate };

    uint64_t arrived_ns; ///< from the first arrival
    uint64_t latency_ns;
    uint64_t lag_ns;
    uint32_t sequence;
    uint16_t bytes;
    uint8_t stream;
    Order order;
};

/// Writes every sample as CSV. The samples wait in memory that is set aside beforehand, so that the
/// file costs the run no time.
class SampleLog {
public:
    static constexpr uint64_t default_capacity = 2'000'000;

    SampleLog(const std::string &path, uint64_t capacity);

    /// When the memory is full, this stops to write it out.
    void add(const Sample &sample) {
        if (_held == _capacity) {
            write_out();
            ++_pauses;
        }
        _memory.as<Sample>()[_held++] = sample;
    }

    /// Returns how often add() has stopped.
    uint64_t pauses() const { return _pauses; }

    void finish();

private:
    void write_out();

    OutputFile _file;
    uint64_t _capacity;
    Pages _memory;
    uint64_t _held = 0;
    uint64_t _pauses = 0;
};

} // namespace nearslice
