#include "stopwatch.hh"

#include "base/clock.hh"
#include "base/statistics.hh"

#include <cmath>
#include <utility>

CLICK_DECLS
using namespace nearslice;

namespace {

/// The cycles of the Stopwatches that the innermost running one has called.
thread_local int64_t nested_cycles = 0;

} // namespace

template <typename Work>
[[gnu::always_inline]] inline void Stopwatch::time(Work work) {
    const int64_t of_siblings = std::exchange(nested_cycles, 0);
    const uint64_t start = fenced_cycles();
    work();
    const auto elapsed = static_cast<int64_t>(fenced_cycles() - start);
    _cycles += elapsed - nested_cycles - _inner_cost;
    nested_cycles = of_siblings + elapsed + _outer_cost;
}

int Stopwatch::initialize(ErrorHandler *) {
    constexpr int64_t repeats = 100; // the counter may step by tens of cycles
    std::vector<double> inner;
    std::vector<double> outer;
    while (inner.size() < 21) {
        const uint64_t start = fenced_cycles();
        for (int64_t left = repeats; left > 0; --left)
            time([] {});
        const auto elapsed = static_cast<int64_t>(fenced_cycles() - start);
        outer.push_back(static_cast<double>(elapsed - _cycles) / repeats);
        inner.push_back(static_cast<double>(std::exchange(_cycles, 0)) / repeats);
    }
    _inner_cost = std::llround(median(inner));
    _outer_cost = std::llround(median(outer));
    return 0;
}

void Stopwatch::push(int, Packet *packet) {
    time([&] { output(0).push(packet); });
}

void Stopwatch::push_batch(int, PacketBatch *batch) {
    time([&] { output_push_batch(0, batch); });
}

void Stopwatch::add_handlers() {
    Handlers<Stopwatch>{this}.read(
        "cycles", [](Stopwatch &self) { return std::max<int64_t>(self._cycles, 0); });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel batch)
EXPORT_ELEMENT(Stopwatch)
