#include "base/cpu.hh"

#include "base/error.hh"

#include <unistd.h>

namespace nearslice {
namespace {

size_t cache_bytes(int name, size_t otherwise) {
    const long bytes = sysconf(name);
    return bytes > 0 ? static_cast<size_t>(bytes) : otherwise;
}

} // namespace

std::vector<unsigned> allowed_cpus() {
    cpu_set_t set{};
    sched_getaffinity(0, sizeof set, &set);
    std::vector<unsigned> cpus;
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu)
        if (CPU_ISSET(cpu, &set))
            cpus.push_back(cpu);
    return cpus;
}

size_t l2_bytes() {
    return cache_bytes(_SC_LEVEL2_CACHE_SIZE, size_t{1} << 20);
}

size_t llc_bytes() {
    return cache_bytes(_SC_LEVEL3_CACHE_SIZE, size_t{32} << 20);
}

ScopedPin::ScopedPin(unsigned cpu) {
    sched_getaffinity(0, sizeof _previous, &_previous);
    cpu_set_t only{};
    CPU_SET(cpu, &only);
    if (sched_setaffinity(0, sizeof only, &only) != 0)
        throw InputError("cannot run on CPU ", cpu,
                         ": it is absent or outside this process's cpuset; choose another");
}

ScopedPin::~ScopedPin() {
    sched_setaffinity(0, sizeof _previous, &_previous);
}

} // namespace nearslice
