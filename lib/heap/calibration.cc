#include "heap/calibration.hh"

#include "base/clock.hh"
#include "base/error.hh"
#include "base/statistics.hh"

namespace nearslice {
namespace {

/// A balanced tree whose nodes lie in random order, as they would after sorted insertion.
class Tree {
public:
    Tree(Lines lines, Random &random, unsigned word) : _word(word) {
        random.shuffle(lines);
        for (size_t i = 0; i < lines.size(); ++i)
            for (size_t side = 0, child = 2 * i + 1; side < 2; ++side, ++child)
                children(lines[i])[side] = lines[child < lines.size() ? child : 0];
        _root = lines[0];
        _steps = 4 * lines.size();
    }

    /// A leaf leads back to the root, so all steps depend on each other.
    double settled_lap() const {
        uint64_t start = 0;
        uint64_t random_state = 1;
        char *at = _root;
        for (int lap = 0; lap < 3; ++lap) {
            start = fenced_cycles();
            for (size_t left = _steps; left > 0; --left)
                at = children(at)[(random_state = random_state * 6364136223846793005 + 1) >> 63];
        }
        return static_cast<double>(fenced_cycles() - start);
    }

private:
    char *volatile *children(char *node) const {
        return reinterpret_cast<char **>(node) + 2 * _word;
    }

    unsigned _word;
    char *_root;
    size_t _steps;
};

template <typename Shape, typename Time>
double time_interleaved(const Lines &lines, const Lines &others, Time time) {
    Random random(1);
    const Shape one(lines, random, 0);
    const Shape other(others, random, 1);
    std::vector<double> ratios(3);
    for (double &ratio : ratios)
        ratio = time(one) / time(other);
    return median(ratios);
}

/// A policy whose gain falls below this at any size does harm.
constexpr double min_harmless_gain = 0.98;

class Calibration {
public:
    Calibration(const LineArena &arena, const LineArena::Zone &zone, unsigned cpu,
                const Stopwatch &stopwatch)
        : _map(arena.map()), _zone(zone), _order(zone.orders[cpu]), _stopwatch(stopwatch),
          _pin(cpu) {}

    /// Returns how much a slice holds. It is full when it reads no faster than any lines of the
    /// same pages.
    size_t threshold_bytes() const {
        constexpr size_t steps = 8;
        const Lines nearest = lines({Placement::nearest}, SIZE_MAX);
        Random random(1);
        size_t held = nearest.size() / steps;
        for (size_t step = 2; step <= steps && held > 0; ++step) {
            const Lines some(nearest.begin(), nearest.begin() + nearest.size() * step / steps);
            Lines any =
                first_lines(_zone.region, (some.back() - _zone.region.base) / line_bytes + 1);
            random.shuffle(any);
            any.resize(some.size());
            if (_stopwatch.from_llc(some, any) > 1 && _stopwatch.from_llc(some, any) > 1)
                break;
            held = some.size();
        }
        return std::max(held * line_bytes, page_bytes);
    }

    struct Gain {
        double mean = 1; ///< geometric, of dense's time over the policy's
        double worst = HUGE_VAL;

        bool harmless() const { return worst >= min_harmless_gain; }
        bool wins() const { return harmless() && mean >= 1.03; }
    };

    /// Measures a policy with its band half full, full, and overfull. It stops at the first loss.
    Gain gain(const HeapPolicy &policy) const {
        constexpr std::array halves = {1, 2, 4};
        const size_t head = policy.dense_first_bytes / line_bytes;
        const size_t band = policy.threshold_bytes * policy.placement.count / line_bytes;
        Gain gain;
        for (const size_t fill : halves) {
            const Pages memory(2 * (head + band * fill / 2) * line_bytes);
            Lines dense = first_lines(memory.region(), 2 * (head + band * fill / 2));
            Lines banded = lines(policy.placement, std::min(band, band * fill / 2));
            banded.insert(banded.end(), dense.begin() + dense.size() / 2,
                          dense.end() - banded.size());
            dense.resize(banded.size());
            for (const Stopwatch::Ratio &ratio : {_stopwatch.searching, _stopwatch.walking}) {
                const double one = ratio(dense, banded);
                gain.mean *= std::pow(one, 0.5 / halves.size());
                gain.worst = std::min(gain.worst, one);
                if (!gain.harmless())
                    return gain;
            }
        }
        return gain;
    }

private:
    Lines lines(Placement placement, size_t max_count) const {
        return lines_in(_map, _zone.cpu, _zone.region, placement.slices(_order), max_count);
    }

    const SliceMap &_map;
    const LineArena::Zone &_zone;
    const std::vector<unsigned> &_order;
    const Stopwatch &_stopwatch;
    ScopedPin _pin;
};

/// Chooses the policy for `auto`. What fits L2 stays dense. The best candidate must win twice, as
/// one of several may be lucky.
Decision choose(const Calibration &calibration, unsigned slices) {
    const size_t threshold = calibration.threshold_bytes();
    std::optional<HeapPolicy> best;
    double best_mean = 0;
    double best_worst_gain = 0;
    for (const Placement placement : nearest_few(slices)) {
        const HeapPolicy policy{HeapPolicy::banded, placement, threshold, l2_bytes()};
        const Calibration::Gain gain = calibration.gain(policy);
        best_worst_gain = std::max(best_worst_gain, gain.worst);
        if (gain.wins() && gain.mean > best_mean) {
            best = policy;
            best_mean = gain.mean;
        }
    }
    if (best && calibration.gain(*best).wins())
        return {*best,
                concat("it measured ", std::lround(100 * (best_mean - 1)), "% faster than dense")};
    return {{HeapPolicy::fixed, {Placement::stock}},
            best_worst_gain < min_harmless_gain
                ? concat("every placement measured at least ",
                         std::lround(100 * (1 / best_worst_gain - 1)),
                         "% slower than dense at some size")
                : "no placement measured 3% faster than dense twice"};
}

} // namespace

Stopwatch Stopwatch::real() {
    constexpr auto settled = [](const auto &shape) { return shape.settled_lap(); };
    return {[](const Lines &lines, const Lines &others) {
                const Evictor evictor;
                return time_interleaved<PointerChase>(
                    lines, others,
                    [&](const PointerChase &chase) { return evictor.llc_lap(chase); });
            },
            [=](const Lines &lines, const Lines &others) {
                return time_interleaved<PointerChase>(lines, others, settled);
            },
            [=](const Lines &lines, const Lines &others) {
                return time_interleaved<Tree>(lines, others, settled);
            }};
}

Decision decide(HeapPolicy wanted, const LineArena &arena, const Stopwatch &stopwatch) {
    if (wanted.is(Placement::stock))
        return {wanted, ""};
    if (arena.zones().empty())
        return {{HeapPolicy::fixed, {Placement::stock}},
                arena.map().slices() ? "the slice map does not cover the arena"
                                     : "this machine shows no slices"};
    const LineArena::Zone *zone = arena.zone_of(sched_getcpu());
    const unsigned cpu = zone ? sched_getcpu() : arena.zones().front().cpu;
    zone = arena.zone_of(cpu);
    if (wanted.is(Placement::automatic))
        return choose(Calibration(arena, *zone, cpu, stopwatch), arena.map().slices());
    wanted.placement.slices(zone->orders[cpu]); // which checks the range
    if (wanted.kind == HeapPolicy::dynamic && wanted.threshold_bytes == 0)
        wanted.threshold_bytes = Calibration(arena, *zone, cpu, stopwatch).threshold_bytes();
    return {wanted, ""};
}

} // namespace nearslice
