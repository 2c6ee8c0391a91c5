#include "loadgen/flow_census.hh"

#include <cmath>

namespace nearslice {

void FlowCensus::DistinctHashes::add(uint64_t hash) {
    if (is_sampled(hash))
        _kept.insert(hash);
    while (_kept.size() > max_kept) {
        ++_halvings;
        for (auto kept = _kept.begin(); kept != _kept.end();)
            kept = is_sampled(*kept) ? std::next(kept) : _kept.erase(kept);
    }
}

uint64_t FlowCensus::DistinctHashes::count() const {
    const auto margin = static_cast<uint64_t>(_halvings ? 5 * std::sqrt(_kept.size()) : 0);
    return (_kept.size() + margin) << _halvings;
}

} // namespace nearslice
