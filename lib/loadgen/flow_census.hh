// Counts the flows that a pass over a trace opens in a NAT or a balancer, in bounded memory.
//
// It keeps the flows whose hashes are below a limit, and halves the limit whenever they become too
// many. So a count is exact up to `max_kept`. Beyond that it is scaled up from the sample and
// raised by five standard errors, about 2%, so that a table of that size holds the flows.
#pragma once

#include "loadgen/flow_headers.hh"

#include <unordered_set>

namespace nearslice {

class FlowCensus {
public:
    static constexpr size_t max_kept = 1 << 17;

    struct Counts {
        uint64_t ipv4;
        uint64_t ipv6;
    };

    /// If `two_way`, the two directions of a connection are one flow.
    explicit FlowCensus(bool two_way) : _two_way(two_way) {}

    void add(const Endpoints &ends) {
        (ends.is_ipv4 ? _ipv4 : _ipv6).add(_two_way ? ends.hash_of_both_ways() : ends.hash());
    }

    Counts counts() const { return {_ipv4.count(), _ipv6.count()}; }

private:
    class DistinctHashes {
    public:
        void add(uint64_t hash);
        uint64_t count() const;

    private:
        bool is_sampled(uint64_t hash) const { return hash <= UINT64_MAX >> _halvings; }

        std::unordered_set<uint64_t> _kept;
        unsigned _halvings = 0;
    };

    bool _two_way;
    DistinctHashes _ipv4;
    DistinctHashes _ipv6;
};

} // namespace nearslice
