// Small objects in the last-level-cache slices nearest the thread that allocates them.
//
//     std::list<Flow, nearslice::Allocator<Flow>> flows;
//
//     nearslice::Heap heap({"nearest-2"});
//     std::pmr::map<int, int> table(&heap);
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <memory_resource>
#include <new>
#include <string>
#include <type_traits>
#include <vector>

namespace nearslice {

class LineHeap;

struct HeapOptions {
    /// auto, dynamic, nearest, nearest-K, nearest-half, farthest, slices:A+B or stock.
    std::string placement = "auto";
    size_t arena_bytes = 0;        ///< that are classified; 0 for the size of the last-level cache
    size_t most_dense_bytes = 0;   ///< beyond the arena; 0 for all available memory
    size_t threshold_bytes = 0;    ///< of one slice under `dynamic`; 0 to measure it
    std::string profile{};         ///< from `nearslice probe`; empty for the cached one
    unsigned simulated_slices = 0; ///< a made-up map of this many slices, for tests
};

/// Bytes are of whole blocks: 16, 32 or 64. They are exact while no other thread uses the heap.
struct HeapStatistics {
    std::string placement; ///< the one in use, which is never `auto`
    std::string reason;    ///< for auto's choice, or why the one asked for is not in use
    size_t arena_bytes = 0;
    size_t threshold_bytes = 0;

    // Now.
    std::vector<size_t> bytes_per_slice;
    size_t unused_lines = 0; ///< the arena's free bytes, in lines

    // Since the start, whether freed or not.
    uint64_t placed_bytes = 0;
    std::vector<uint64_t> placed_bytes_per_slice;
    uint64_t dense_bytes = 0; ///< by the placement's choice, or as overflow
    uint64_t overflows = 0;   ///< allocations that went dense because their slices were full
    uint64_t ordinary = 0;    ///< allocations that went to malloc: too large, or over-aligned
};

/// Any thread may allocate, and any may free, also after the allocating thread has ended.
class Heap final : public std::pmr::memory_resource {
public:
    /// Finds the slices and classifies the arena, which takes about a second. Throws
    /// std::runtime_error with the cause and the remedy.
    explicit Heap(const HeapOptions &options = {});
    ~Heap() override;
    Heap(const Heap &) = delete;
    Heap &operator=(const Heap &) = delete;

    /// Made on first use, with the placement in $NEARSLICE_PLACEMENT if set, and never destroyed.
    static Heap &standard();

    /// Null when memory has run out. `alignment` is a power of two.
    void *try_allocate(size_t bytes, size_t alignment = alignof(std::max_align_t)) noexcept;

    /// Takes null, or anything that this heap gave.
    void release(void *block) noexcept;

    /// -1 for a block that is not in the arena.
    int slice_of(const void *block) const noexcept;

    /// The slices as `cpu` sees them, nearest first.
    std::vector<unsigned> order(unsigned cpu) const;

    HeapStatistics statistics() const;

private:
    void *do_allocate(size_t bytes, size_t alignment) override;
    void do_deallocate(void *block, size_t, size_t) override { release(block); }
    bool do_is_equal(const memory_resource &other) const noexcept override {
        return this == &other;
    }

    std::unique_ptr<LineHeap> _lines;
};

/// A standard allocator. The heap must outlive all that it holds.
template <typename T>
class Allocator {
public:
    using value_type = T;
    using propagate_on_container_move_assignment = std::true_type;
    using propagate_on_container_swap = std::true_type;

    Allocator() : _heap(&Heap::standard()) {}
    Allocator(Heap &heap) noexcept : _heap(&heap) {}
    template <typename Other>
    Allocator(const Allocator<Other> &other) noexcept : _heap(&other.heap()) {}

    T *allocate(size_t count) {
        constexpr size_t each = sizeof(T); // NOLINT(bugprone-sizeof-expression): may be a pointer
        if (count > SIZE_MAX / each)
            throw std::bad_array_new_length();
        if (void *block = _heap->try_allocate(count * each, alignof(T)))
            return static_cast<T *>(block);
        throw std::bad_alloc();
    }

    void deallocate(T *block, size_t) noexcept { _heap->release(block); }

    Heap &heap() const noexcept { return *_heap; }

    template <typename Other>
    bool operator==(const Allocator<Other> &other) const noexcept {
        return _heap == &other.heap();
    }
    template <typename Other>
    bool operator!=(const Allocator<Other> &other) const noexcept {
        return !(*this == other);
    }

private:
    Heap *_heap;
};

} // namespace nearslice
