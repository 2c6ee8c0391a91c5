#include "base/cpu.hh"

#include "base/error.hh"
#include "base/text.hh"

#include <algorithm>
#include <charconv>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <numeric>

namespace nearslice {

namespace {

/// Reads a cache's size from sysfs. The C library gives an AMD package's whole L3, which no core
/// can use.
size_t cache_bytes(int level, size_t otherwise) {
    const std::string path = concat("/sys/devices/system/cpu/cpu0/cache/index", level, "/size");
    const size_t kibibytes = leading_number(path, 0);
    return kibibytes ? kibibytes << 10 : otherwise;
}

bool set_affinity(const std::vector<unsigned> &cpus) {
    cpu_set_t set{};
    for (const unsigned cpu : cpus)
        CPU_SET(cpu, &set);
    return sched_setaffinity(0, sizeof set, &set) == 0;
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

std::vector<unsigned> usable_cpus() {
    std::vector<unsigned> allowed = allowed_cpus();
    const std::vector<unsigned> isolated =
        parse_cpu_list(first_line(sysfs_root() + "/devices/system/cpu/isolated").value_or(""));
    if (isolated.empty())
        return allowed;
    std::vector<unsigned> all(CPU_SETSIZE);
    std::iota(all.begin(), all.end(), 0);
    set_affinity(all); // which the kernel cuts down to the cpuset
    const std::vector<unsigned> pinnable = allowed_cpus();
    set_affinity(allowed);
    const auto is_left_out = [&](unsigned cpu) {
        return !std::count(allowed.begin(), allowed.end(), cpu) &&
               !std::count(isolated.begin(), isolated.end(), cpu);
    };
    return std::any_of(pinnable.begin(), pinnable.end(), is_left_out) ? allowed : pinnable;
}

void become_background_thread(const std::vector<unsigned> &cpus) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    set_affinity(cpus);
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
    if (!set_affinity({cpu}))
        throw InputError("cannot run on CPU ", cpu,
                         ": it is absent or outside this process's cpuset; choose another");
}

ScopedPin::~ScopedPin() {
    sched_setaffinity(0, sizeof _previous, &_previous);
}

std::optional<std::string> first_line(const std::string &path) {
    std::ifstream file(path);
    std::vector<char> line(64 << 10); // the path may be a user's, and its line endless
    return file.getline(line.data(), line.size()) ? std::optional<std::string>(line.data())
                                                  : std::nullopt;
}

uint64_t leading_number(const std::string &path, uint64_t otherwise) {
    const std::string line = first_line(path).value_or("");
    std::from_chars(line.data(), line.data() + line.size(), otherwise); // which a failure leaves
    return otherwise;
}

std::string sysfs_root() {
    const char *root = secure_getenv("NEARSLICE_SYSFS");
    return root && *root ? root : "/sys";
}

std::string Topology::folder(unsigned cpu) const {
    return concat(_sysfs, "/devices/system/cpu/cpu", cpu);
}

unsigned Topology::core_of(unsigned cpu) const {
    return leading_number(folder(cpu) + "/topology/thread_siblings_list", cpu);
}

unsigned Topology::llc_of(unsigned cpu) const {
    return leading_number(folder(cpu) + "/cache/index3/shared_cpu_list", 0);
}

int Topology::node_of(unsigned cpu) const {
    std::error_code absent;
    for (const auto &entry : std::filesystem::directory_iterator(folder(cpu), absent))
        if (const std::string name = entry.path().filename(); name.rfind("node", 0) == 0)
            return static_cast<int>(parse_unsigned(name.substr(4), INT32_MAX).value_or(0));
    return 0;
}

bool Topology::has_several_nodes() const {
    return parse_cpu_list(first_line(_sysfs + "/devices/system/node/online").value_or("")).size() >
           1;
}

uint64_t Topology::free_huge_bytes(int node) const {
    uint64_t bytes = 0;
    for (const uint64_t kibibytes : {2 << 10, 1 << 20})
        bytes += (kibibytes << 10) *
                 leading_number(concat(_sysfs, "/devices/system/node/node", node,
                                       "/hugepages/hugepages-", kibibytes, "kB/free_hugepages"),
                                0);
    return bytes;
}

} // namespace nearslice
