#include "busywork.hh"

#include "base/clock.hh"
#include "base/statistics.hh"

#include <click/args.hh>
#include <cmath>

CLICK_DECLS
using namespace nearslice;

namespace {

/// Each step needs the result of the last, so the processor cannot overlap them.
[[gnu::noinline]] void work(uint64_t steps) {
    _mm_lfence();
    for (uint64_t value = 1; steps > 0; --steps)
        asm volatile("imul %0, %0" : "+r"(value));
    _mm_lfence();
}

/// Takes the median of several tries, as some may be interrupted.
double time_of_work_ns(uint64_t steps) {
    const uint64_t calls = 1 + 20'000 / (steps + 10);
    std::vector<double> tries(25);
    for (double &time_ns : tries) {
        const uint64_t start_ns = steady_ns();
        for (uint64_t call = 0; call < calls; ++call)
            work(steps);
        time_ns = static_cast<double>(steady_ns() - start_ns);
    }
    return median(tries) / static_cast<double>(calls);
}

} // namespace

int BusyWork::configure(Vector<String> &conf, ErrorHandler *errh) {
    uint32_t wanted_ns = 0;
    if (Args(conf, this, errh).read_mp("TIME", SecondsArg(9), wanted_ns).complete() < 0)
        return -1;
    if (wanted_ns == 0)
        return 0;
    if (wanted_ns < 10 || wanted_ns > 1'000'000)
        return errh->error("TIME is out of range: give 10ns to 1ms, or 0");
    double steps = wanted_ns;
    for (int refinements = 0; refinements < 8; ++refinements)
        steps *= wanted_ns / time_of_work_ns(std::lround(steps));
    _steps = std::lround(steps);
    return 0;
}

Packet *BusyWork::simple_action(Packet *packet) {
    if (_steps)
        work(_steps);
    return packet;
}

PacketBatch *BusyWork::simple_action_batch(PacketBatch *batch) {
    for (unsigned left = _steps ? batch->count() : 0; left > 0; --left)
        work(_steps);
    return batch;
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel batch)
EXPORT_ELEMENT(BusyWork)
ELEMENT_MT_SAFE(BusyWork)
