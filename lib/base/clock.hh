// Time sources. An engine is given the time, or a Clock, so that a test can set it.
#pragma once

#include <cstdint>
#include <ctime>
#include <x86intrin.h>

namespace nearslice {

inline constexpr uint64_t ns_per_second = 1'000'000'000;

/// Returns the time-stamp counter, read after every earlier instruction and before every later one.
inline uint64_t fenced_cycles() {
    _mm_lfence();
    const uint64_t cycles = __rdtsc();
    _mm_lfence();
    return cycles;
}

/// Returns milliseconds since boot, in steps of a few: cheap enough for every burst.
inline uint64_t coarse_ms() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return static_cast<uint64_t>(now.tv_sec) * 1000 +
           static_cast<uint32_t>(now.tv_nsec) / 1'000'000;
}

inline uint64_t read_ns(clockid_t clock) {
    timespec now{};
    clock_gettime(clock, &now);
    return now.tv_sec * ns_per_second + now.tv_nsec;
}

/// Returns nanoseconds since boot, never slewed. Every process on a machine reads the same, which
/// counters scaled by each process's own calibration would not.
inline uint64_t steady_ns() {
    return read_ns(CLOCK_MONOTONIC_RAW);
}

/// A clock that reads steady_ns(), or a time that a test sets.
class Clock {
public:
    Clock() = default;
    explicit Clock(const uint64_t *test_ns) : _test_ns(test_ns) {}

    uint64_t now_ns() const { return _test_ns ? *_test_ns : steady_ns(); }

private:
    const uint64_t *_test_ns = nullptr;
};

} // namespace nearslice
