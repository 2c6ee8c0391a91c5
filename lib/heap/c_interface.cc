#include "nearslice/heap.h"
#include "nearslice/heap.hh"

#include <algorithm>
#include <cerrno>
#include <cstdio>

struct nearslice_heap {
    nearslice::Heap heap;
};

namespace {

thread_local char last_error[256];

} // namespace

nearslice_heap *nearslice_heap_create(const char *placement, size_t arena_bytes,
                                      size_t most_dense_bytes) {
    try {
        return new nearslice_heap{
            nearslice::Heap({placement ? placement : "auto", arena_bytes, most_dense_bytes})};
    } catch (const std::exception &error) {
        std::snprintf(last_error, sizeof last_error, "%s", error.what());
        return nullptr;
    }
}

void nearslice_heap_destroy(nearslice_heap *heap) {
    delete heap;
}

const char *nearslice_heap_error() {
    return last_error;
}

void *nearslice_malloc(nearslice_heap *heap, size_t bytes) {
    void *block = heap->heap.try_allocate(bytes);
    if (!block)
        errno = ENOMEM;
    return block;
}

void *nearslice_aligned_alloc(nearslice_heap *heap, size_t alignment, size_t bytes) {
    const bool valid = alignment && !(alignment & (alignment - 1));
    void *block = valid ? heap->heap.try_allocate(bytes, alignment) : nullptr;
    if (!block)
        errno = valid ? ENOMEM : EINVAL;
    return block;
}

void nearslice_free(nearslice_heap *heap, void *block) {
    heap->heap.release(block);
}

int nearslice_slice_of(const nearslice_heap *heap, const void *block) {
    return heap->heap.slice_of(block);
}

int nearslice_heap_statistics(const nearslice_heap *heap, nearslice_statistics *statistics) {
    try {
        const nearslice::HeapStatistics found = heap->heap.statistics();
        *statistics = {static_cast<unsigned>(found.bytes_per_slice.size()),
                       {},
                       found.unused_lines,
                       found.placed_bytes,
                       found.dense_bytes,
                       found.overflows,
                       found.ordinary};
        std::copy(found.bytes_per_slice.begin(), found.bytes_per_slice.end(),
                  statistics->bytes_per_slice);
        return 0;
    } catch (const std::bad_alloc &) {
        return -1;
    }
}
