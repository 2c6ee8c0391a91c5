#include "base/cpu.hh"

#include "base/error.hh"
#include "base/text.hh"
#include "base/topology.hh"

namespace nearslice {
namespace {

/// From sysfs: the C library gives an AMD package's whole L3, which no core can use.
size_t cache_bytes(int level, size_t otherwise) {
    const std::string size =
        first_line(concat("/sys/devices/system/cpu/cpu0/cache/index", level, "/size")).value_or("");
    const size_t kibibytes = parse_unsigned(size.substr(0, size.find('K')), UINT32_MAX).value_or(0);
    return kibibytes ? kibibytes << 10 : otherwise;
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
    static const size_t bytes = cache_bytes(2, size_t{1} << 20);
    return bytes;
}

size_t llc_bytes() {
    static const size_t bytes = cache_bytes(3, size_t{32} << 20);
    return bytes;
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
