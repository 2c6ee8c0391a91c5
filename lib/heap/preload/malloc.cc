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

using namespace nearslice;

namespace {

/// Finds the function that the program would have had. It needs no start-up, and so serves early
/// calls.
#define NEXT(name)                                                                                 \
    reinterpret_cast<decltype(&(name))>([] {                                                       \
        static std::atomic<void *> found{nullptr};                                                 \
        if (!found)                                                                                \
            found = dlsym(RTLD_NEXT, #name);                                                       \
        return found.load();                                                                       \
    }())

// Never destroyed: the program may free blocks to the very end.
std::atomic<LineHeap *> ready_heap{nullptr};
const ExecPlan *plan = nullptr;
HeapStatistics *inherited = nullptr; // from the parent, which reports them itself

/// Returns a block from the heap, or null if the block must be glibc's.
[[gnu::always_inline]] inline void *try_heap(size_t bytes) {
    LineHeap *heap = ready_heap.load(std::memory_order_acquire);
    if (!heap)
        return nullptr;
    // Asking a full heap takes its lock, so a thread then lets some calls pass.
    [[gnu::tls_model("initial-exec")]] static thread_local uint8_t calls_to_pass = 0;
    void *block = nullptr;
    if (bytes <= line_bytes && (calls_to_pass > 0 || !(block = heap->allocate(bytes))))
        --calls_to_pass;
    if (!block)
        heap->count_ordinary();
    return block;
}

LineHeap *owner_of(const void *block) {
    LineHeap *heap = ready_heap.load(std::memory_order_acquire);
    return heap && heap->owns(block) ? heap : nullptr;
}

/// This also returns null for an odd alignment, which glibc's versions treat differently.
void *try_aligned(size_t alignment, size_t bytes) {
    const bool usual = alignment >= sizeof(void *) && !(alignment & (alignment - 1));
    return try_heap(usual ? std::max(alignment, bytes) : SIZE_MAX);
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
        if (Dl_info next{}; dladdr(reinterpret_cast<void *>(NEXT(malloc)), &next) &&
                            !std::strstr(next.dli_fname, "/libc.so"))
            throw std::runtime_error("it has an allocator of its own");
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
    return block ? block : NEXT(malloc)(bytes);
}

void free(void *block) noexcept {
    if (LineHeap *heap = owner_of(block))
        heap->release(block);
    else
        NEXT(free)(block);
}

void *calloc(size_t count, size_t each) noexcept {
    size_t bytes = 0;
    void *block = __builtin_mul_overflow(count, each, &bytes) ? nullptr : try_heap(bytes);
    return block ? std::memset(block, 0, bytes) : NEXT(calloc)(count, each);
}

void *realloc(void *block, size_t bytes) noexcept {
    LineHeap *heap = owner_of(block);
    if (!heap)
        return block ? NEXT(realloc)(block, bytes) : malloc(bytes);
    heap->require_in_use(block);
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
    void *block = try_aligned(alignment, bytes);
    return block ? block : NEXT(memalign)(alignment, bytes);
}

void *aligned_alloc(size_t alignment, size_t bytes) noexcept {
    void *block = try_aligned(alignment, bytes);
    return block ? block : NEXT(aligned_alloc)(alignment, bytes);
}

int posix_memalign(void **result, size_t alignment, size_t bytes) noexcept {
    void *block = try_aligned(alignment, bytes);
    if (!block)
        return NEXT(posix_memalign)(result, alignment, bytes);
    *result = block;
    return 0;
}

size_t malloc_usable_size(void *block) noexcept {
    const LineHeap *heap = owner_of(block);
    return heap ? heap->bytes_of(block) : NEXT(malloc_usable_size)(block);
}

} // extern "C"
