// Finds the times at which a polling core was not running.
//
// The core reads the clock all the time. A long gap between two readings with only our own code
// between them is a stall: an interrupt, another process or the hypervisor had the core. A gap in
// which the chain ran may be the chain's own pause, so it is a stall only if the kernel says that
// the thread was kept from running. A stall delays packets until the backlog has cleared.
#pragma once

#include "base/cpu.hh"
#include "base/json.hh"

#include <atomic>
#include <functional>

namespace nearslice {

/// What the kernel has counted for a thread.
struct ThreadUsage {
    uint64_t running_ns;
    uint64_t sleeps;      ///< voluntary context switches
    uint64_t preemptions; ///< involuntary ones

    static ThreadUsage of_this_thread();
};

class StallWatch {
public:
    static constexpr uint64_t min_own_gap_ns = 5'000;
    static constexpr uint64_t min_chain_gap_ns = 50'000; ///< asking the kernel takes a microsecond

    explicit StallWatch(std::function<ThreadUsage()> usage = ThreadUsage::of_this_thread)
        : _read_usage(std::move(usage)) {}

    /// Call this first, on the core that is watched.
    void start(uint64_t now_ns);

    /// Notes a reading after our own code, which may have needed `work_ns`.
    [[gnu::always_inline]] void after_own_work(uint64_t now_ns, uint64_t work_ns = 0) {
        if (__builtin_expect(now_ns - _last_ns > min_own_gap_ns + work_ns, 0))
            judge_gap(now_ns, false);
        _last_ns = now_ns;
    }

    /// Notes a reading after the chain's code. Returns whether there has been a stall.
    [[gnu::always_inline]] bool after_chain(uint64_t now_ns) {
        const bool stalled = now_ns - _last_ns > min_chain_gap_ns && judge_gap(now_ns, true);
        _last_ns = now_ns;
        return stalled;
    }

    /// Notes that the core had nothing to do at the last reading.
    [[gnu::always_inline]] void idle() {
        if (__builtin_expect(_stall_end_ns != 0, 0))
            recover();
    }

    /// A packet that was due before this time may have met a stall. Any core may ask.
    uint64_t disturbed_until_ns() const { return _disturbed_until_ns.load(); }

    friend Json summary(const StallWatch &watch);

private:
    bool judge_gap(uint64_t now_ns, bool chain_ran);
    void recover();

    std::function<ThreadUsage()> _read_usage;
    ThreadUsage _usage{};
    uint64_t _usage_read_ns = 0;
    uint64_t _first_ns = 0;
    uint64_t _last_ns = 0;
    uint64_t _stall_end_ns = 0; ///< 0 unless the core is still catching up
    uint64_t _stalls = 0;
    uint64_t _stalled_ns = 0;
    uint64_t _preempted_ns = 0;
    uint64_t _max_stall_ns = 0;
    alignas(line_bytes) std::atomic<uint64_t> _disturbed_until_ns{0};
};

} // namespace nearslice
