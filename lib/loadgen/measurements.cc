#include "loadgen/measurements.hh"

#include "base/error.hh"

#include <array>
#include <charconv>
#include <cmath>

namespace nearslice {

namespace {

/// Returns pairs of a fraction and its quantile: each hundredth, then ever finer steps into the
/// tail.
Json distribution(const Histogram &samples) {
    Json points = Json::array();
    if (samples.count() == 0)
        return points;
    const auto add = [&](int steps, double per_whole) {
        points.push_back(std::vector<Json>{steps / per_whole, samples.quantile(steps / per_whole)});
    };
    for (int hundredths = 0; hundredths < 99; ++hundredths)
        add(hundredths, 100);
    for (int thousandths = 990; thousandths < 999; ++thousandths)
        add(thousandths, 1000);
    for (int ten_thousandths = 9990; ten_thousandths <= 10000; ++ten_thousandths)
        add(ten_thousandths, 10000);
    return points;
}

Json summary(const SecondStats &second, size_t number) {
    const auto timed = [&](const Json &value) { return second.samples ? value : Json(); };
    return {{"second", number},
            {"received", second.received},
            {"bytes", second.bytes},
            {"missing", second.missing},
            {"samples", second.samples},
            {"min_ns", timed(second.min_ns)},
            {"mean_ns", timed(to_tenths(second.mean_ns))},
            {"p50_ns", timed(second.p50_ns)},
            {"p99_ns", timed(second.p99_ns)},
            {"max_ns", timed(second.max_ns)}};
}

uint64_t checked_capacity(uint64_t samples) {
    const uint64_t max = available_memory() / 2 / sizeof(Sample);
    if (samples == 0 || samples > max)
        throw InputError("cannot hold ", samples, " samples: free memory has room for 1 to ", max);
    return samples;
}

} // namespace

Histogram &Histogram::operator+=(const Histogram &other) {
    for (size_t bucket = bucket_of(other._min); bucket <= bucket_of(other._max); ++bucket)
        _buckets[bucket] += other._buckets[bucket];
    _count += other._count;
    _sum += other._sum;
    _min = std::min(_min, other._min);
    _max = std::max(_max, other._max);
    return *this;
}

void Histogram::clear() {
    if (_count > 0)
        std::fill(&_buckets[bucket_of(_min)], &_buckets[bucket_of(_max)] + 1, 0);
    _count = _sum = _max = 0;
    _min = UINT64_MAX;
}

uint64_t Histogram::quantile(double fraction) const {
    // Without the allowance, 0.999 * 1000 would round up to rank 1000.
    constexpr double rounding_allowance = 1 - 1e-13;
    const auto rank = static_cast<uint64_t>(
        std::ceil(fraction * static_cast<double>(_count) * rounding_allowance));
    if (rank <= 1 || rank >= _count)
        return rank <= 1 ? _min : _max;

    unsigned bucket = bucket_of(_min);
    for (uint64_t seen = _buckets[bucket]; seen < rank; seen += _buckets[bucket])
        ++bucket;
    const unsigned shift = std::max(bucket >> precision_bits, 1U) - 1;
    const uint64_t lowest = uint64_t{bucket - (shift << precision_bits)} << shift;
    return std::clamp(lowest + (uint64_t{1} << shift) / 2, _min, _max);
}

Json summary(const Histogram &samples) {
    if (samples.count() == 0)
        return Json();
    return {{"min", samples.min()},          {"mean", to_tenths(samples.mean())},
            {"p50", samples.quantile(0.5)},  {"p75", samples.quantile(0.75)},
            {"p90", samples.quantile(0.9)},  {"p95", samples.quantile(0.95)},
            {"p99", samples.quantile(0.99)}, {"p99.9", samples.quantile(0.999)},
            {"max", samples.max()}};
}

Json summary_by_direction(const Measurements &found) {
    const auto &[requests, replies] = found.latency_by_leg_ns;
    const auto of = [](const Histogram &samples) {
        return Json{{"samples", samples.count()}, {"latency_ns", summary(samples)}};
    };
    if (requests.count() + replies.count() == 0)
        return Json();
    return {{"requests", of(requests)}, {"replies", of(replies)}};
}

Json summary(const Measurements &found) {
    std::vector<Json> series;
    series.reserve(found.series.size());
    for (const SecondStats &second : found.series)
        series.push_back(summary(second, series.size()));
    return {{"received", found.received},
            {"samples", found.timed},
            {"warm_up", found.warm_up},
            {"unstamped", found.unstamped()},
            {"lost", found.lost},
            {"duplicated", found.duplicated},
            {"reordered", found.reordered},
            {"foreign", found.foreign},
            {"received_pps", round_rate(found.per_second(found.received), 1)},
            {"received_bps", round_rate(found.per_second(8 * found.bytes), 0)},
            {"latency_ns", summary(found.latency_ns)},
            {"scheduled_latency_ns", summary(found.scheduled_latency_ns)},
            {"directions", summary_by_direction(found)},
            {"latency_cdf", distribution(found.latency_ns)},
            {"series", series},
            {"sample_log_pauses", found.sample_log_pauses}};
}

std::string series_csv(const Measurements &found) {
    std::string text;
    for (const auto &[name, value] : summary(SecondStats{}, 0).fields())
        text += name + ",";
    for (size_t number = 0; number < found.series.size(); ++number) {
        text.back() = '\n';
        for (const auto &[name, value] : summary(found.series[number], number).fields())
            text += (value == "null" ? "" : value) + ",";
    }
    text.back() = '\n';
    return text;
}

SampleLog::SampleLog(const std::string &path, uint64_t capacity)
    : _file(path), _capacity(checked_capacity(capacity)), _memory(capacity * sizeof(Sample)) {
    constexpr std::string_view header =
        "arrived_ns,stream,sequence,bytes,latency_ns,scheduled_latency_ns,order\n";
    _file.write(header.data(), header.size());
}

void SampleLog::write_out() {
    constexpr std::array<std::string_view, 3> orders = {"in_order\n", "reordered\n", "duplicate\n"};
    std::array<char, 160> line{};
    for (uint64_t i = 0; i < _held; ++i) {
        const Sample &sample = _memory.as<Sample>()[i];
        char *end = line.data();
        for (const uint64_t field : std::initializer_list<uint64_t>{
                 sample.arrived_ns, sample.stream, sample.sequence, sample.bytes, sample.latency_ns,
                 sample.latency_ns + sample.lag_ns}) {
            end = std::to_chars(end, end + 20, field).ptr;
            *end++ = ',';
        }
        end += orders[sample.order].copy(end, std::string_view::npos);
        _file.write(line.data(), end - line.data());
    }
    _held = 0;
}

void SampleLog::finish() {
    write_out();
    _file.finish();
}

} // namespace nearslice
