#include "slice/inference.hh"

#include "base/cpu.hh"
#include "base/statistics.hh"

#include <array>
#include <numeric>

namespace nearslice {
namespace {

/// Differences under this share of the latency are not worth placing for.
constexpr double min_contrast = 0.03;
constexpr unsigned max_period = lines_per_page / 2;

/// Returns how much the profile differs from itself `lag` lines on. It takes a quantile, because a
/// few offsets can be slow for reasons of their own: offset 0 competes with every page-aligned
/// structure.
double mismatch(const OffsetProfile &profile, unsigned lag) {
    std::vector<double> differences;
    for (size_t line = 0; line < lines_per_page; ++line)
        differences.push_back(std::abs(profile[line] - profile[(line + lag) % lines_per_page]));
    return quantile(differences, 0.8);
}

unsigned period_of(const OffsetProfile &profile) {
    const double noise = mismatch(profile, max_period); // a multiple of every period
    double signal = 0;
    for (unsigned lag = 1; lag < max_period; lag *= 2)
        signal = std::max(signal, mismatch(profile, lag));
    if (signal < 3 * noise || signal < min_contrast * median(profile))
        return 0;
    unsigned period = 2;
    while (mismatch(profile, period) > std::max(1.5 * noise, 0.15 * signal))
        period *= 2;
    return period;
}

std::vector<double> less_page_means(std::vector<double> cycles) {
    for (auto page = cycles.begin(); page != cycles.end(); page += lines_per_page) {
        const double mean = std::accumulate(page, page + lines_per_page, 0.0) / lines_per_page;
        std::for_each(page, page + lines_per_page, [&](double &line) { line -= mean; });
    }
    return cycles;
}

std::vector<double> means_by_slice(const std::vector<uint8_t> &slices, unsigned count,
                                   const std::vector<double> &values) {
    std::vector<double> sums(count);
    std::vector<double> lines(count);
    for (size_t line = 0; line < slices.size(); ++line) {
        sums[slices[line]] += values[line];
        ++lines[slices[line]];
    }
    for (unsigned slice = 0; slice < count; ++slice)
        sums[slice] /= std::max(lines[slice], 1.0);
    return sums;
}

} // namespace

unsigned find_period(const std::vector<OffsetProfile> &profiles) {
    // A core that is equally far from two slices sees a shorter period than the others do.
    unsigned period = 0;
    for (const OffsetProfile &profile : profiles)
        period = std::max(period, period_of(profile));
    return period;
}

std::vector<double> fold_profile(const OffsetProfile &profile, unsigned period) {
    std::vector<double> latencies;
    for (unsigned slice = 0; slice < period; ++slice) {
        std::vector<double> repeats;
        for (size_t line = slice; line < lines_per_page; line += period)
            repeats.push_back(profile[line]);
        latencies.push_back(quantile(repeats, 0.4));
    }
    return latencies;
}

LineLatencies combine_halves(const std::vector<double> &first, const std::vector<double> &second) {
    constexpr double deviations_per_median = 1.4826; // of a normal distribution's absolute value
    LineLatencies latencies{};
    std::vector<double> errors;
    const std::vector<double> a = less_page_means(first);
    const std::vector<double> b = less_page_means(second);
    for (size_t line = 0; line < first.size(); ++line) {
        latencies.cycles.push_back((first[line] + second[line]) / 2);
        errors.push_back(std::abs(a[line] - b[line]) / 2);
    }
    latencies.noise = deviations_per_median * median(errors);
    return latencies;
}

std::vector<uint8_t> band_lines(const LineLatencies &latencies) {
    constexpr size_t min_nearest = 4;
    constexpr size_t max_nearest = lines_per_page / 2;
    const std::vector<double> &cycles = latencies.cycles;
    std::vector<uint8_t> bands(cycles.size());
    for (size_t first = 0; first + lines_per_page <= cycles.size(); first += lines_per_page) {
        std::array<size_t, lines_per_page> lines{};
        std::iota(lines.begin(), lines.end(), first);
        std::sort(lines.begin(), lines.end(),
                  [&](size_t a, size_t b) { return cycles[a] < cycles[b]; });

        // Where noise is large beside the page's range, the range sets the limit instead.
        const double fastest = cycles[lines[1]];
        const double range = cycles[lines[lines_per_page - 4]] - fastest;
        const double limit = fastest + std::min(3.5 * latencies.noise, range / 4);
        size_t nearest = min_nearest;
        while (nearest < max_nearest && cycles[lines[nearest]] <= limit)
            ++nearest;
        for (size_t rank = nearest; rank < lines_per_page; ++rank)
            bands[lines[rank]] = static_cast<uint8_t>(1 + (rank - nearest) * (band_count - 1) /
                                                              (lines_per_page - nearest));
    }
    return bands;
}

std::vector<double> slice_latencies(const std::vector<uint8_t> &slices, unsigned count,
                                    const LineLatencies &latencies) {
    const std::vector<double> &cycles = latencies.cycles;
    const double overall =
        std::accumulate(cycles.begin(), cycles.end(), 0.0) / static_cast<double>(cycles.size());
    std::vector<double> means = means_by_slice(slices, count, less_page_means(cycles));
    for (double &mean : means)
        mean += overall;
    return means;
}

double explained_share(const std::vector<uint8_t> &slices, unsigned count,
                       const LineLatencies &latencies) {
    const std::vector<double> measured = less_page_means(latencies.cycles);
    const std::vector<double> means = means_by_slice(slices, count, measured);
    std::vector<double> predicted(slices.size());
    std::transform(slices.begin(), slices.end(), predicted.begin(),
                   [&](uint8_t slice) { return means[slice]; });
    predicted = less_page_means(predicted);

    const double noise = latencies.noise * latencies.noise;
    double real = 0;
    double left = 0;
    for (size_t line = 0; line < slices.size(); ++line) {
        real += std::pow(measured[line], 2) - noise;
        left += std::pow(measured[line] - predicted[line], 2) - noise;
    }
    return real > noise * static_cast<double>(slices.size()) / 2 ? 1 - left / real : 0;
}

bool bands_differ(const std::vector<double> &latencies) {
    return latencies.back() - latencies.front() > min_contrast * latencies.front();
}

} // namespace nearslice
