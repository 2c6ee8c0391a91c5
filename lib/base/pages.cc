#include "base/pages.hh"

#include "base/cpu.hh"
#include "base/error.hh"

#include <cstdint>
#include <cstring>
#include <sys/mman.h>

namespace nearslice {

Pages::Pages(size_t bytes) {
    _mapped.bytes = round_up(bytes, huge_page_bytes) + huge_page_bytes;
    void *mapped =
        mmap(nullptr, _mapped.bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        throw Error("cannot map ", _mapped.bytes >> 20, " MiB: free some memory or ask for less");
    _mapped.base = static_cast<char *>(mapped);
    const auto address = reinterpret_cast<uintptr_t>(mapped);
    _usable = {_mapped.base + (round_up(address, huge_page_bytes) - address), bytes};
    madvise(_mapped.base, _mapped.bytes, MADV_HUGEPAGE);
    std::memset(_usable.base, 0, bytes);
}

Pages::~Pages() {
    munmap(_mapped.base, _mapped.bytes);
}

} // namespace nearslice
