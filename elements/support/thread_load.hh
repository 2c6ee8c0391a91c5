// The time that each thread spends on packets, which a polling thread's use of its CPU cannot show.
#pragma once

#include <click/config.h>

#include "base/cpu.hh"

#include <array>
#include <atomic>
#include <click/glue.hh>
#include <rte_config.h>
#include <x86intrin.h>

namespace nearslice {

class alignas(line_bytes) ThreadLoad {
public:
    static ThreadLoad &of(unsigned thread) {
        static std::array<ThreadLoad, RTE_MAX_LCORE> all;
        return all[thread % all.size()];
    }

    /// Counts the time since `start_cycles` as busy. Only its own thread calls it.
    void add_since(uint64_t start_cycles) {
        _cycles.store(busy_cycles() + __rdtsc() - start_cycles, std::memory_order_relaxed);
    }

    uint64_t busy_cycles() const { return _cycles.load(std::memory_order_relaxed); }

private:
    std::atomic<uint64_t> _cycles{0};
};

} // namespace nearslice
