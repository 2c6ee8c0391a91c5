#include "loadgen/stall_watch.hh"

#include "base/clock.hh"

#include <algorithm>
#include <sys/resource.h>
#include <utility>

namespace nearslice {

ThreadUsage ThreadUsage::of_this_thread() {
    rusage counts{};
    getrusage(RUSAGE_THREAD, &counts);
    return {read_ns(CLOCK_THREAD_CPUTIME_ID), static_cast<uint64_t>(counts.ru_nvcsw),
            static_cast<uint64_t>(counts.ru_nivcsw)};
}

void StallWatch::start(uint64_t now_ns) {
    _usage = _read_usage();
    _first_ns = _last_ns = _usage_read_ns = now_ns;
}

/// Every long gap comes here, so any time lost since the kernel was last asked was lost in this
/// one.
bool StallWatch::judge_gap(uint64_t now_ns, bool chain_ran) {
    const ThreadUsage before = std::exchange(_usage, _read_usage());
    const uint64_t gap_ns = now_ns - _last_ns;
    const uint64_t elapsed_ns = now_ns - std::exchange(_usage_read_ns, now_ns);
    const uint64_t lost_ns =
        elapsed_ns - std::min(elapsed_ns, _usage.running_ns - before.running_ns);
    if (chain_ran && (lost_ns < gap_ns / 2 || _usage.sleeps != before.sleeps))
        return false;
    _disturbed_until_ns = UINT64_MAX;
    _stall_end_ns = now_ns;
    ++_stalls;
    _stalled_ns += gap_ns;
    _preempted_ns += _usage.preemptions != before.preemptions ? std::min(gap_ns, lost_ns) : 0;
    _max_stall_ns = std::max(_max_stall_ns, gap_ns);
    return true;
}

/// The other core may still have the backlog, so it is given as long again as this one took.
void StallWatch::recover() {
    _disturbed_until_ns = _last_ns + (_last_ns - std::exchange(_stall_end_ns, 0)) + min_own_gap_ns;
}

Json summary(const StallWatch &watch) {
    return {{"watched_ns", watch._last_ns - watch._first_ns},
            {"stalls", watch._stalls},
            {"stalled_ns", watch._stalled_ns},
            {"preempted_ns", watch._preempted_ns},
            {"longest_ns", watch._max_stall_ns}};
}

} // namespace nearslice
