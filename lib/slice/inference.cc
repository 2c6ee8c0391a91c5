#include "slice/inference.hh"

#include "base/cpu.hh"
#include "base/quantile.hh"

#include <array>
#include <numeric>

namespace nearslice {
namespace {

/// Differences under this share of the latency are not worth placing for.
constexpr double least_contrast = 0.03;
constexpr unsigned longest_period = lines_per_page / 2;

/// How much the profile differs from itself `lag` lines on. A quantile, because a few offsets
/// can be slow for reasons of their own: offset 0 competes with every page-aligned structure.
double mismatch(const OffsetProfile &profile, unsigned lag) {
    std::vector<double> differences;
    for (size_t line = 0; line < lines_per_page; ++line)
        differences.push_back(std::abs(profile[line] - profile[(line + lag) % lines_per_page]));
    return quantile(differences, 0.8);
}

unsigned period_of(const OffsetProfile &profile) {
    const double noise = mismatch(profile, longest_period); // a multiple of every period
    double signal = 0;
    for (unsigned lag = 1; lag < longest_period; lag *= 2)
        signal = std::max(signal, mismatch(profile, lag));
    if (signal < 3 * noise || signal < least_contrast * median(profile))
        return 0;
    unsigned period = 2;
    while (mismatch(profile, period) > std::max(1.5 * noise, 0.15 * signal))
        period *= 2;
    return period;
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

std::vector<uint8_t> band_lines(const std::vector<double> &latencies) {
    std::vector<uint8_t> bands(latencies.size());
    for (size_t first = 0; first + lines_per_page <= latencies.size(); first += lines_per_page) {
        std::array<size_t, lines_per_page> lines{};
        std::iota(lines.begin(), lines.end(), first);
        std::sort(lines.begin(), lines.end(),
                  [&](size_t a, size_t b) { return latencies[a] < latencies[b]; });
        for (size_t rank = 0; rank < lines_per_page; ++rank)
            bands[lines[rank]] = static_cast<uint8_t>(rank * band_count / lines_per_page);
    }
    return bands;
}

std::vector<double> band_latencies(const std::vector<uint8_t> &bands,
                                   const std::vector<double> &latencies) {
    const double lines_per_band = static_cast<double>(bands.size()) / band_count;
    std::vector<double> means(band_count);
    for (size_t line = 0; line < bands.size(); ++line)
        means[bands[line]] += latencies[line] / lines_per_band;
    return means;
}

bool bands_differ(const std::vector<double> &latencies) {
    return latencies.back() - latencies.front() > least_contrast * latencies.front();
}

} // namespace nearslice
