#include "base/statistics.hh"

namespace nearslice {

Random::Random(uint64_t seed) : _engine(seed) {}

uint64_t Random::next() {
    return _engine();
}

uint64_t random_seed() {
    std::random_device entropy;
    return uint64_t{entropy()} << 32 | entropy();
}

double quantile(std::vector<double> values, double fraction) {
    const auto nth =
        values.begin() + std::lround(fraction * static_cast<double>(values.size() - 1));
    std::nth_element(values.begin(), nth, values.end());
    return *nth;
}

double median(const std::vector<double> &values) {
    return quantile(values, 0.5);
}

} // namespace nearslice
