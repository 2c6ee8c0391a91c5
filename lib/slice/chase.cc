#include "slice/chase.hh"

#include "base/clock.hh"
#include "base/cpu.hh"
#include "base/statistics.hh"

namespace nearslice {

Lines first_lines(Region region, size_t count) {
    Lines lines(count);
    for (size_t i = 0; i < count; ++i)
        lines[i] = region.base + i * line_bytes;
    return lines;
}

PointerChase::PointerChase(Lines lines, Random &random, unsigned word) : _lines(lines) {
    random.shuffle(lines);
    const auto link = [&](size_t i) { return reinterpret_cast<void **>(lines[i]) + word; };
    for (size_t i = 0; i < lines.size(); ++i)
        *link(i) = link((i + 1) % lines.size());
    _start = link(0);
}

double PointerChase::lap() const {
    void *at = _start;
    const uint64_t start = fenced_cycles();
    for (size_t left = _lines.size(); left > 0; --left)
        at = *static_cast<void *volatile *>(at);
    return static_cast<double>(fenced_cycles() - start) / static_cast<double>(_lines.size());
}

void PointerChase::warm() const {
    for (int pass = 0; pass < 8; ++pass)
        for (const volatile char *line : _lines)
            static_cast<void>(*line);
}

double PointerChase::settled_lap() const {
    warm();
    lap();
    lap();
    return lap();
}

Evictor::Evictor() : _filler(3 * l2_bytes() / 2) {}

void Evictor::evict() const {
    // Replacement policies resist a stream that is read once or twice. After four passes, random
    // lines take the mean of the slices' latencies, which shows that none has stayed in L2.
    const Region filler = _filler.region();
    for (int pass = 0; pass < 4; ++pass)
        for (size_t at = 0; at < filler.bytes; at += line_bytes)
            static_cast<void>(*static_cast<volatile char *>(filler.base + at));
}

double Evictor::llc_lap(const PointerChase &chase) const {
    chase.warm();
    for (int warm_up = 0; warm_up < 2; ++warm_up) {
        chase.lap();
        evict();
    }
    return chase.lap();
}

} // namespace nearslice
