// The engines' results as JSON. Handlers and the embedded host print these same objects, so
// whatever reads them cannot tell the hosts apart. docs/formats.md lists the fields.
#pragma once

#include <cmath>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace nearslice {

class PoolSet;
class ReplayTrace;
class SliceMap;
class Verdicts;
struct Measurements;
struct NormalCounts;
struct ReplayCounts;
struct SliceCounts;
struct TraceFacts;

using Json = nlohmann::ordered_json;

inline double to_tenths(double value) {
    return std::round(value * 10) / 10;
}
Json to_tenths(const std::vector<double> &values);

/// To `decimals` places, or to more where fewer than three digits would be left.
inline double round_rate(double rate, int decimals) {
    const double scale = std::pow(10, std::max<double>(decimals, 2 - std::floor(std::log10(rate))));
    return rate > 0 ? std::round(rate * scale) / scale : 0;
}

Json summary(const SliceMap &map);
Json summary(const PoolSet &pools);
Json summary(const SliceCounts &counts);
Json summary(const Verdicts &verdicts);
Json summary(const NormalCounts &counts);
Json summary(const TraceFacts &facts);
Json summary(const ReplayTrace &trace);
Json summary(const ReplayCounts &counts);
Json summary(const Measurements &found);

/// The summary's `series`, with a line of names.
std::string series_csv(const Measurements &found);

/// summary() on one line, for callers that would rather not compile a JSON library.
template <typename Subject>
std::string summary_text(const Subject &subject);

} // namespace nearslice
