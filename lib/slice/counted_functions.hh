// The slice function of each NUMA node, as its lookup counters show it.
//
// Each socket has counters of its own, and under sub-NUMA clustering a node uses only some of its
// socket's. A node's slices are numbered from 0 in the order of the counters that it uses.
#pragma once

#include "slice/machine.hh"

#include <map>

namespace nearslice {

class CountedFunctions {
public:
    /// `machine` must outlive this.
    explicit CountedFunctions(Machine &machine) : _machine(machine) {}

    /// Takes a function that was solved earlier on the node of `cpu`.
    void adopt(unsigned cpu, SliceFunction function);

    /// Returns a function that covers `region`, which it solves for or extends if need be. Call it
    /// on `cpu`. Throws Error with the reason if the counters cannot tell.
    const SliceFunction &covering(unsigned cpu, Region region);

private:
    Machine &_machine;
    std::map<int, SliceFunction> _by_node;
};

} // namespace nearslice
