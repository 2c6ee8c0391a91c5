/* The C interface of <nearslice/heap.hh>, which has the details. */
#ifndef NEARSLICE_HEAP_H
#define NEARSLICE_HEAP_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct nearslice_heap nearslice_heap;

/* A null placement is auto, and a size of 0 is the default. Returns null on failure. */
nearslice_heap *nearslice_heap_create(const char *placement, size_t arena_bytes,
                                      size_t most_dense_bytes);
void nearslice_heap_destroy(nearslice_heap *heap);

/* Why this thread's last nearslice_heap_create() failed. */
const char *nearslice_heap_error(void);

/* Return null and set errno to ENOMEM, or to EINVAL for an alignment that is no power of two. */
void *nearslice_malloc(nearslice_heap *heap, size_t bytes);
void *nearslice_aligned_alloc(nearslice_heap *heap, size_t alignment, size_t bytes);

void nearslice_free(nearslice_heap *heap, void *block);

/* -1 for a block that is not in the arena. */
int nearslice_slice_of(const nearslice_heap *heap, const void *block);

struct nearslice_statistics {
    unsigned slices;
    size_t bytes_per_slice[64];
    size_t unused_lines;
    uint64_t placed_bytes;
    uint64_t dense_bytes;
    uint64_t overflows;
    uint64_t ordinary;
};

/* Returns 0, or -1 if memory has run out. */
int nearslice_heap_statistics(const nearslice_heap *heap, struct nearslice_statistics *statistics);

#ifdef __cplusplus
}
#endif

#endif
