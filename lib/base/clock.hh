// Time sources. Engines never read these: their hosts pass the time in.
#pragma once

#include <cstdint>
#include <ctime>
#include <x86intrin.h>

namespace nearslice {

inline constexpr uint64_t ns_per_second = 1'000'000'000;

/// The time-stamp counter, read after every earlier instruction and before every later one.
inline uint64_t fenced_cycles() {
    _mm_lfence();
    const uint64_t cycles = __rdtsc();
    _mm_lfence();
    return cycles;
}

/// Milliseconds since boot, in steps of a few: cheap enough for every burst.
inline uint64_t coarse_ms() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return static_cast<uint64_t>(now.tv_sec) * 1000 +
           static_cast<uint32_t>(now.tv_nsec) / 1'000'000;
}

/// Nanoseconds from the time-stamp counter.
///
/// It is calibrated here because DPDK rounds the frequency to 10 MHz where CPUID does not give
/// it, which would put rates and latencies off by up to 0.2%.
class NanoClock {
public:
    /// The process's clock. The first call takes 20 ms.
    static const NanoClock &get();

    uint64_t now_ns() const {
        return static_cast<uint64_t>(static_cast<__uint128_t>(__rdtsc()) * _ns_per_cycle >> 32);
    }

    /// A reading of now_ns() as nanoseconds since 1970.
    uint64_t to_unix_ns(uint64_t reading_ns) const { return reading_ns + _unix_offset_ns; }

private:
    NanoClock();

    uint64_t _ns_per_cycle; // 32.32 fixed point
    uint64_t _unix_offset_ns;
};

} // namespace nearslice
