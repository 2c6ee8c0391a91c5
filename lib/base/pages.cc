#include "base/pages.hh"

#include "base/cpu.hh"
#include "base/error.hh"

#include <cstring>
#include <fstream>
#include <sys/mman.h>

namespace nearslice {
namespace {

std::optional<uint64_t> available_kibibytes() {
    std::ifstream file("/proc/meminfo");
    uint64_t number = 0;
    for (std::string word; file >> word;)
        if (word == "MemAvailable:" && file >> number)
            return number;
    return std::nullopt;
}

} // namespace

uint64_t available_memory() {
    uint64_t bytes = available_kibibytes().value_or(1 << 20) << 10;
    std::string group = first_line("/proc/self/cgroup").value_or("");
    group = group.rfind("0::", 0) == 0 ? group.substr(3) + "/" : "/";
    for (size_t end = 0; end != group.npos; end = group.find('/', end + 1))
        bytes = std::min(
            bytes, leading_number("/sys/fs/cgroup" + group.substr(0, end) + "/memory.max", bytes));
    return bytes;
}

Pages::Pages(size_t bytes) : Pages(bytes, PROT_READ | PROT_WRITE) {
    std::memset(_usable.base, 0, bytes);
}

Pages::Pages(size_t bytes, Untouched) : Pages(bytes, PROT_NONE) {}

Pages::Pages(size_t bytes, int access) {
    _mapped.bytes = round_up(bytes, huge_page_bytes) + huge_page_bytes;
    void *mapped = mmap(nullptr, _mapped.bytes, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        throw Error("cannot map ", _mapped.bytes >> 20, " MiB: free some memory or ask for less");
    _mapped.base = static_cast<char *>(mapped);
    const auto address = reinterpret_cast<uintptr_t>(mapped);
    _usable = {_mapped.base + (round_up(address, huge_page_bytes) - address), bytes};
    madvise(_mapped.base, _mapped.bytes, MADV_HUGEPAGE);
}

bool Pages::open(size_t bytes) {
    bytes = round_up(bytes, huge_page_bytes);
    if (bytes > _open_bytes &&
        mprotect(_usable.base + _open_bytes, bytes - _open_bytes, PROT_READ | PROT_WRITE) != 0)
        return false;
    _open_bytes = std::max(_open_bytes, bytes);
    return true;
}

Pages::~Pages() {
    munmap(_mapped.base, _mapped.bytes);
}

} // namespace nearslice
