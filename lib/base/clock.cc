#include "base/clock.hh"

namespace nearslice {
namespace {

struct Reading {
    uint64_t ns;
    uint64_t cycles;
};

/// Both clocks at one instant: the tightest of several tries, so that an interrupt cannot skew it.
Reading read_both() {
    Reading best{};
    uint64_t tightest = UINT64_MAX;
    for (int attempt = 0; attempt < 16; ++attempt) {
        timespec now{};
        const uint64_t before = fenced_cycles();
        clock_gettime(CLOCK_MONOTONIC_RAW, &now);
        const uint64_t width = fenced_cycles() - before;
        if (width < tightest) {
            tightest = width;
            best = {now.tv_sec * ns_per_second + now.tv_nsec, before + width / 2};
        }
    }
    return best;
}

} // namespace

NanoClock::NanoClock() {
    constexpr uint64_t calibration_ns = 20'000'000;
    const Reading first = read_both();
    Reading last = first;
    while (last.ns - first.ns < calibration_ns)
        last = read_both();
    _ns_per_cycle = static_cast<uint64_t>((static_cast<__uint128_t>(last.ns - first.ns) << 32) /
                                          (last.cycles - first.cycles));
    timespec wall{};
    clock_gettime(CLOCK_REALTIME, &wall);
    _unix_offset_ns = wall.tv_sec * ns_per_second + wall.tv_nsec - now_ns();
}

const NanoClock &NanoClock::get() {
    static const NanoClock clock;
    return clock;
}

} // namespace nearslice
