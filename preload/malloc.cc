// The malloc family for `nearslice exec`. Blocks of up to a line come from the heap. All else,
// and everything until the heap is ready, is glibc's, so failures and odd arguments are too.
#include "heap/exec_plan.hh"
#include "heap/line_heap.hh"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
void *__libc_malloc(size_t);
void *__libc_calloc(size_t, size_t);
void *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);
void *__libc_pvalloc(size_t);
void __libc_free(void *);
}
// NOLINTEND(bugprone-reserved-identifier)

using namespace nearslice;

namespace {

// Never destroyed: the program may free blocks to the very end.
std::atomic<LineHeap *> ready_heap{nullptr};
const ExecPlan *plan = nullptr;
HeapStatistics *inherited = nullptr; // from the parent, which reports them itself

/// Null if the block must be glibc's.
void *try_heap(size_t bytes) {
    LineHeap *heap = ready_heap.load(std::memory_order_acquire);
    if (!heap)
        return nullptr;
    void *block = bytes <= line_bytes ? heap->allocate(bytes) : nullptr;
    if (!block)
        heap->count_ordinary();
    return block;
}

LineHeap *owner_of(const void *block) {
    LineHeap *heap = ready_heap.load(std::memory_order_acquire);
    return heap && heap->owns(block) ? heap : nullptr;
}

void *aligned(size_t alignment, size_t bytes) {
    void *block = try_heap(std::max(alignment, bytes));
    return block ? block : __libc_memalign(alignment, bytes);
}

template <typename Work>
void or_warn(const char *consequence, Work work) {
    const int saved_errno = errno;
    try {
        work();
    } catch (const std::exception &error) {
        std::fprintf(stderr, "nearslice: warning: %s in %s: %s\n", consequence,
                     program_invocation_short_name, error.what());
    }
    errno = saved_errno;
}

[[gnu::constructor]] void start() {
    or_warn("nothing is placed", [] {
        const char *text = std::getenv(ExecPlan::variable);
        if (!text)
            return;
        plan = new ExecPlan(ExecPlan::parse(text));
        LineHeap *heap = plan->make_heap().release();
        inherited = new HeapStatistics(heap->statistics());
        ready_heap = heap;
        if (!plan->statistics_path.empty()) // after the heap's own handler, which unlocks it
            pthread_atfork(nullptr, nullptr, [] { *inherited = ready_heap.load()->statistics(); });
    });
}

[[gnu::destructor]] void finish() {
    if (ready_heap && !plan->statistics_path.empty())
        or_warn("statistics are lost", [] {
            add_statistics(plan->statistics_path, ready_heap.load()->statistics(), *inherited);
        });
}

} // namespace

extern "C" {

void *malloc(size_t bytes) noexcept {
    void *block = try_heap(bytes);
    return block ? block : __libc_malloc(bytes);
}

void free(void *block) noexcept {
    if (LineHeap *heap = owner_of(block))
        heap->release(block);
    else
        __libc_free(block);
}

void *calloc(size_t count, size_t each) noexcept {
    size_t bytes = 0;
    void *block = __builtin_mul_overflow(count, each, &bytes) ? nullptr : try_heap(bytes);
    return block ? std::memset(block, 0, bytes) : __libc_calloc(count, each);
}

void *realloc(void *block, size_t bytes) noexcept {
    LineHeap *heap = owner_of(block);
    if (!heap)
        return block ? __libc_realloc(block, bytes) : malloc(bytes);
    const size_t had = heap->bytes_of(block);
    if (bytes > 0 && bytes <= had)
        return block;
    void *moved = bytes > 0 ? malloc(bytes) : nullptr;
    if (moved)
        std::memcpy(moved, block, had);
    if (moved || bytes == 0)
        heap->release(block);
    return moved;
}

void *reallocarray(void *block, size_t count, size_t each) noexcept {
    size_t bytes = 0;
    return realloc(block, __builtin_mul_overflow(count, each, &bytes) ? SIZE_MAX : bytes);
}

void *memalign(size_t alignment, size_t bytes) noexcept {
    return aligned(alignment, bytes);
}

void *aligned_alloc(size_t alignment, size_t bytes) noexcept {
    return aligned(alignment, bytes);
}

int posix_memalign(void **result, size_t alignment, size_t bytes) noexcept {
    if (alignment < sizeof(void *) || alignment & (alignment - 1))
        return EINVAL;
    void *block = aligned(alignment, bytes);
    if (block)
        *result = block;
    return block ? 0 : ENOMEM;
}

// These two keep a program's own allocator from making blocks that free() would give to glibc.
void *valloc(size_t bytes) noexcept {
    return aligned(page_bytes, bytes);
}

void *pvalloc(size_t bytes) noexcept {
    return __libc_pvalloc(bytes);
}

size_t malloc_usable_size(void *block) noexcept {
    static const auto of_glibc = reinterpret_cast<size_t (*)(void *)>(
        dlvsym(RTLD_NEXT, "malloc_usable_size", "GLIBC_2.2.5"));
    const LineHeap *heap = owner_of(block);
    return heap ? heap->bytes_of(block) : of_glibc(block);
}

} // extern "C"
