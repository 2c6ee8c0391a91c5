// The public interfaces of the heap, for C++ and for C.
#include "nearslice/heap.hh"

#include "heap/calibration.hh"
#include "heap/line_heap.hh"
#include "nearslice/heap.h"
#include "slice/probe.hh"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

namespace nearslice {
namespace {

std::unique_ptr<LineHeap> make_line_heap(const HeapOptions &options) {
    HeapPolicy policy = HeapPolicy::parse(options.placement);
    policy.threshold_bytes = policy.kind == HeapPolicy::dynamic ? options.threshold_bytes : 0;
    const Cpus cpus = usable_cpus();
    SliceMap map = options.simulated_slices ? SliceMap::simulated(options.simulated_slices, cpus)
                   : policy.is(Placement::stock)
                       ? SliceMap(Method::none, {})
                       : select_map(Machine::real(), cpus, {Source::automatic, options.profile});
    const size_t dense_bytes = options.most_dense_bytes
                                   ? std::min<uint64_t>(options.most_dense_bytes, uint64_t{1} << 42)
                                   : LineArena::usual_dense_bytes();
    const size_t bytes = options.arena_bytes ? options.arena_bytes : LineArena::usual_bytes(map);
    auto arena =
        std::make_unique<LineArena>(map, policy.is(Placement::stock) ? 0 : bytes, dense_bytes);
    const Decision decision = decide(policy, *arena);
    if (decision.policy.is(Placement::stock) && !arena->zones().empty())
        arena = std::make_unique<LineArena>(map, 0, dense_bytes);
    return std::make_unique<LineHeap>(std::move(arena), decision.policy, decision.reason);
}

[[gnu::noinline]] void *allocate_ordinary(LineHeap &heap, size_t bytes, size_t alignment) {
    heap.count_ordinary();
    void *block = nullptr;
    return posix_memalign(&block, std::max(alignment, sizeof block), bytes) == 0 ? block : nullptr;
}

} // namespace

Heap::Heap(const HeapOptions &options) : _lines(make_line_heap(options)) {}
Heap::~Heap() = default;

Heap &Heap::standard() {
    static Heap *const heap = [] {
        const char *placement = std::getenv("NEARSLICE_PLACEMENT");
        return new Heap({placement && *placement ? placement : "auto"});
    }();
    return *heap;
}

void *Heap::try_allocate(size_t bytes, size_t alignment) noexcept {
    if (const size_t needed = std::max(bytes, alignment); __builtin_expect(needed <= line_bytes, 1))
        return _lines->allocate(needed);
    return allocate_ordinary(*_lines, bytes, alignment);
}

void Heap::release(void *block) noexcept {
    if (__builtin_expect(_lines->owns(block), 1))
        _lines->release(block);
    else
        std::free(block);
}

[[gnu::flatten]] void *Heap::do_allocate(size_t bytes, size_t alignment) {
    if (void *block = try_allocate(bytes, alignment))
        return block;
    throw std::bad_alloc();
}

int Heap::slice_of(const void *block) const noexcept {
    return _lines->slice_of(block);
}

std::vector<unsigned> Heap::order(unsigned cpu) const {
    return _lines->map().latencies().count(cpu) ? _lines->map().order(cpu)
                                                : std::vector<unsigned>();
}

HeapStatistics Heap::statistics() const {
    return _lines->statistics();
}

} // namespace nearslice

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

[[gnu::flatten]] void *nearslice_malloc(nearslice_heap *heap, size_t bytes) {
    void *block = heap->heap.try_allocate(bytes);
    if (!block)
        errno = ENOMEM;
    return block;
}

[[gnu::flatten]] void *nearslice_aligned_alloc(nearslice_heap *heap, size_t alignment,
                                               size_t bytes) {
    const bool valid = alignment && !(alignment & (alignment - 1));
    void *block = valid ? heap->heap.try_allocate(bytes, alignment) : nullptr;
    if (!block)
        errno = valid ? ENOMEM : EINVAL;
    return block;
}

[[gnu::flatten]] void nearslice_free(nearslice_heap *heap, void *block) {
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
