#include "chain/flow_engine.hh"

#include "base/error.hh"

namespace nearslice {

FlowEngine::FlowEngine(size_t cores, uint32_t capacity) : _fragments(cores) {
    if (capacity == 0 || capacity > greatest_capacity)
        throw InputError("a capacity of ", capacity, " flows is out of range: give 1 to ",
                         greatest_capacity);
}

size_t FlowEngine::held() const {
    size_t total = 0;
    for (const CoreFragments &core : _fragments)
        total += core.by_direction[requests].held() + core.by_direction[replies].held();
    return total;
}

size_t FlowEngine::bytes() const {
    return table_bytes() +
           2 * _fragments.size() * _fragments.front().by_direction[requests].bytes();
}

} // namespace nearslice
