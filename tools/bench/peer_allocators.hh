// The allocators that ours is measured beside, all called the same way in one process.
#pragma once

#include "nearslice/heap.hh"

#include <map>

namespace nearslice {

struct AllocatorArm {
    void *self;
    void *(*allocate)(void *self, size_t bytes); ///< aligned to its size, which is 16, 32 or 64
    void (*release)(void *self, void *block, size_t bytes);
};
using AllocatorArms = std::map<std::string, AllocatorArm>;

/// std::allocator, jemalloc and mimalloc. Throws Error if one is not installed.
AllocatorArms peer_allocators();

AllocatorArm arm_of(Heap &heap);

} // namespace nearslice
