// An allocator of blocks of up to a cache line, in the slices nearest the allocating thread.
//
// There is a free list for each size of block in each slice. Each thread caches two batches of each
// list, so it locks at most once in a batch's worth of calls for one list. A block belongs to one
// list for good, which its address tells, so any thread may free it.
#pragma once

#include "heap/central_lists.hh"
#include "nearslice/heap.hh"

#include <atomic>

namespace nearslice {

/// A counter that one thread writes, as fast as a plain number, and that any thread may read.
class RelaxedCounter {
public:
    operator uint64_t() const { return _value.load(std::memory_order_relaxed); }
    void set(uint64_t value) { _value.store(value, std::memory_order_relaxed); }
    void add(int64_t change) { set(*this + change); }

private:
    std::atomic<uint64_t> _value{0};
};

class LineHeap {
public:
    /// `policy` has been decided, and `reason` says how.
    LineHeap(std::unique_ptr<LineArena> arena, const HeapPolicy &policy, std::string reason);
    ~LineHeap();

    /// Returns a block that is aligned to its size, or null if memory has run out. `bytes` is at
    /// most a line.
    [[gnu::always_inline]] void *allocate(size_t bytes) {
        const unsigned size = size_for(bytes);
        if (__builtin_expect(_thread.serial == _serial, 1))
            if (Bin &bin = *_thread.cache->current[size];
                __builtin_expect(is_intact(bin.first) && bin.served % choice_interval != 0, 1))
                return bin.pop();
        return allocate_slow(size);
    }

    bool owns(const void *block) const {
        return reinterpret_cast<uintptr_t>(block) - _base < _bytes;
    }

    /// Frees a block that the heap owns. Aborts unless the block is in use.
    [[gnu::always_inline]] void release(void *block) {
        const unsigned list = _central.list_of(block);
        if (__builtin_expect(_thread.serial == _serial, 1))
            if (Bin &bin = _thread.cache->bins[list];
                __builtin_expect(bin.count < Batch::max_count && block != bin.first &&
                                     !(reinterpret_cast<uintptr_t>(block) & bin.offset_mask) &&
                                     !_central.may_be_free(block),
                                 1))
                return bin.push(block, _central.mark());
        release_slow(block, list);
    }

    /// Aborts unless `block`, which it owns, is the start of a block in use.
    void require_in_use(const void *block) const;

    size_t bytes_of(const void *block) const { return bytes_in_list(_central.list_of(block)); }
    int slice_of(const void *block) const;

    /// Notes an allocation that the caller passed on to malloc.
    void count_ordinary() {
        if (_thread.serial == _serial)
            _thread.cache->ordinary.add(1);
        else
            _ordinary.fetch_add(1, std::memory_order_relaxed);
    }

    const SliceMap &map() const { return _arena->map(); }
    HeapStatistics statistics() const;

private:
    /// A thread whose own frees keep it supplied chooses again after this many blocks, as it may
    /// have moved, or its slices may have room again.
    static constexpr uint64_t choice_interval = 4096;

    class Lock;

    struct Bin {
        FreeBlock *first = nullptr;
        RelaxedCounter count;
        RelaxedCounter served;
        std::atomic<FreeBlock *> spare{nullptr}; ///< a full batch
        uintptr_t offset_mask = 0;               ///< the size of its blocks, less 1

        void *pop() {
            FreeBlock *block = first;
            first = block->next;
            block->mark = 0;
            count.add(-1);
            served.add(1);
            return block;
        }

        void push(void *block, uint64_t mark) {
            first = new (block) FreeBlock{first, mark};
            count.add(1);
        }

        void load(Batch batch) {
            first = batch.first;
            count.set(batch.count);
        }

        /// Returns whether it has a block, after taking up its spare batch if need be.
        bool ready();
    };

    /// One thread's part of one heap.
    struct alignas(line_bytes) ThreadCache {
        std::array<Bin *, block_sizes> current{};
        std::vector<Bin> bins; ///< by list
        RelaxedCounter ordinary;

        uint64_t serial = 0;
        LineHeap *heap = nullptr; ///< null once that is destroyed
        ThreadCache *next_of_thread = nullptr;
        ThreadCache *next_of_heap = nullptr;

        Region fresh;
        int cpu = -1;
        uint64_t busy_version = 0; ///< the heap's when `slices` were chosen
        unsigned first_source = 0;
        SliceList slices;
        std::array<unsigned, block_sizes> turn{};
    };

    struct Thread {
        uint64_t serial; ///< of the heap that it used last
        ThreadCache *cache;
        ThreadCache *all;
        bool ended;
    };

    static void end_thread(void *);

    /// Returns false for null, and for what a write to a freed block has made of a link.
    bool is_intact(const FreeBlock *block) const {
        return owns(block) && block->mark == _central.mark();
    }

    void *allocate_slow(unsigned size);
    void release_slow(void *block, unsigned list);
    ThreadCache *own_cache();
    void retire(ThreadCache &cache);
    void recount_busy();
    void choose_slices(ThreadCache &cache);
    Bin *nearest_ready(ThreadCache &cache, unsigned size) const;
    Bin *refill(ThreadCache &cache, unsigned size);

    [[gnu::tls_model("initial-exec")]] static inline thread_local Thread _thread{};

    uint64_t _serial;
    uintptr_t _base;
    size_t _bytes;
    std::unique_ptr<LineArena> _arena;
    CentralLists _central;
    HeapPolicy _policy;
    std::string _reason;
    std::vector<SliceList> _fixed_slices; ///< by CPU

    static inline LineHeap *_heaps = nullptr;
    LineHeap *_next_heap = nullptr;
    ThreadCache *_caches = nullptr;
    CpuSet _busy;
    uint64_t _busy_version = 1;    ///< counts changes of `_busy`
    std::vector<uint64_t> _served; ///< by list, for threads that have ended
    std::atomic<uint64_t> _ordinary{0};
};

} // namespace nearslice
