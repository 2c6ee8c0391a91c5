// Which backend each new flow goes to.
#pragma once

#include "chain/flow_key.hh"

#include <string_view>
#include <vector>

namespace nearslice {

enum class Policy {
    round_robin,
    weighted, ///< round robin, with each backend's turns spread evenly through the cycle
    maglev,   ///< Eisenbud et al., NSDI 2016: the flow's hash decides, alike in every process
};

Policy parse_policy(std::string_view text);

struct Backend {
    enum State : uint8_t { active, draining, removed };

    static constexpr unsigned greatest_weight = 1000;

    uint32_t address = 0; ///< network order
    uint16_t weight = 1;
    State state = active;

    /// Reads `ADDRESS [WEIGHT]`.
    static Backend parse(std::string_view text);
};

/// Never changed: a new one replaces it. A backend's number is its index, and outlasts its removal.
class Schedule {
public:
    static constexpr size_t most_backends = 4096;

    Schedule(Policy policy, std::vector<Backend> backends, uint64_t version);

    const std::vector<Backend> &backends() const { return _backends; }
    uint64_t version() const { return _version; }

    /// Backends' numbers, in the order of their turns. Empty if none is active.
    const std::vector<uint16_t> &cycle() const { return _cycle; }

    /// Where a new flow falls in the cycle. `turns` counts the core's earlier ones.
    size_t position(const FlowKey &key, uint64_t turns) const {
        return _policy == Policy::maglev ? scale(key.hash(steady_hasher), _cycle.size())
                                         : turns % _cycle.size();
    }

private:
    Policy _policy;
    std::vector<Backend> _backends;
    uint64_t _version;
    std::vector<uint16_t> _cycle;
};

} // namespace nearslice
