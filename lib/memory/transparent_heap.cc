#include "memory/transparent_heap.hh"

#include "base/cpu.hh"
#include "base/error.hh"
#include "memory/arena.hh"

#include <rte_errno.h>
#include <rte_malloc.h>

namespace nearslice {

TransparentHeap::TransparentHeap(size_t bytes)
    : _name(unique_dpdk_name()), _pages(round_up(bytes, huge_page_bytes)) {
    const Region region = _pages.region();
    if (rte_malloc_heap_create(_name.c_str()) != 0 ||
        rte_malloc_heap_memory_add(_name.c_str(), region.base, region.bytes, nullptr, 0,
                                   huge_page_bytes) != 0)
        throw Error("cannot add a heap to DPDK: ", rte_strerror(rte_errno),
                    "; it has room for about 30, so use fewer tables or reserve huge pages");
}

TransparentHeap::~TransparentHeap() {
    rte_malloc_heap_memory_remove(_name.c_str(), _pages.region().base, _pages.region().bytes);
    rte_malloc_heap_destroy(_name.c_str());
}

int TransparentHeap::socket() const {
    return rte_malloc_heap_get_socket(_name.c_str());
}

} // namespace nearslice
