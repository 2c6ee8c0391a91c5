// The heap also serves as malloc, so after start-up it asks malloc for nothing of a line or less.
#include "heap/line_heap.hh"

#include <algorithm>
#include <mutex>
#include <pthread.h>
#include <unistd.h>
#include <utility>

namespace nearslice {
namespace {

uint64_t heaps_made = 0;
pthread_key_t thread_end_key;

} // namespace

/// Holds the one lock of all heaps. They share it because a thread may end while its heap does.
///
/// A fork does not take it: only the C library can take a lock late enough not to deadlock. A child
/// that finds it held by a thread that it lacks gives up the central free lists instead.
class LineHeap::Lock {
public:
    Lock() {
        if (_mutex.try_lock())
            return;
        if (_process != getpid()) // in a fork handler that runs before ours
            recover();
        _mutex.lock();
    }
    ~Lock() { _mutex.unlock(); }

    static void watch_forks() {
        _process = getpid();
        pthread_atfork(nullptr, nullptr, recover);
    }

private:
    static void recover() {
        _process = getpid();
        if (_mutex.try_lock())
            return _mutex.unlock();
        new (&_mutex) std::mutex;
        for (LineHeap *heap = _heaps; heap; heap = heap->_next_heap)
            heap->_central.abandon();
    }

    static inline std::mutex _mutex;
    static inline pid_t _process = 0;
};

bool LineHeap::Bin::ready() {
    if (FreeBlock *full = spare.load(std::memory_order_relaxed); full && !first) {
        load({full, Batch::max_count});
        spare.store(nullptr, std::memory_order_relaxed);
    }
    return first;
}

LineHeap::LineHeap(std::unique_ptr<LineArena> arena, const HeapPolicy &policy, std::string reason)
    : _base(reinterpret_cast<uintptr_t>(arena->all().base)), _bytes(arena->all().bytes),
      _arena(std::move(arena)), _central(*_arena), _policy(policy), _reason(std::move(reason)),
      _served(_arena->sources() * block_sizes) {
    for (const auto &[cpu, row] : map().latencies()) {
        _fixed_slices.resize(cpu + 1);
        const SliceSet wanted = _policy.placement.slices(map().order(cpu));
        SliceList &list = _fixed_slices[cpu];
        for (const unsigned slice : map().order(cpu))
            if (contains(wanted, slice))
                list.slices[list.size++] = slice;
    }
    static std::once_flag once;
    std::call_once(once, [] {
        Lock::watch_forks();
        pthread_key_create(&thread_end_key, end_thread);
    });
    const Lock hold;
    _serial = ++heaps_made;
    _next_heap = _heaps;
    _heaps = this;
}

LineHeap::~LineHeap() {
    const Lock hold;
    LineHeap **link = &_heaps;
    while (*link != this)
        link = &(*link)->_next_heap;
    *link = _next_heap;
    for (ThreadCache *cache = _caches; cache; cache = cache->next_of_heap)
        cache->heap = nullptr; // its thread frees it
}

/// Returns the calling thread's cache, or null if the thread is ending or there is no memory for
/// one.
LineHeap::ThreadCache *LineHeap::own_cache() {
    ThreadCache *cache = _thread.all;
    while (cache && cache->serial != _serial)
        cache = cache->next_of_thread;
    if (!cache) {
        if (_thread.ended)
            return nullptr;
        try {
            auto made = std::make_unique<ThreadCache>();
            made->bins = std::vector<Bin>(_served.size());
            for (unsigned list = 0; list < _served.size(); ++list)
                made->bins[list].offset_mask = bytes_in_list(list) - 1;
            cache = made.release();
        } catch (const std::bad_alloc &) {
            return nullptr;
        }
        for (unsigned size = 0; size < block_sizes; ++size)
            cache->current[size] = &cache->bins[LineArena::chosen_dense * block_sizes + size];
        cache->serial = _serial;
        cache->heap = this;
        pthread_setspecific(thread_end_key, cache);

        const Lock hold;
        for (ThreadCache **link = &_thread.all; *link;)
            if ((*link)->heap)
                link = &(*link)->next_of_thread;
            else
                delete std::exchange(*link, (*link)->next_of_thread);
        cache->next_of_thread = std::exchange(_thread.all, cache);
        cache->next_of_heap = _caches;
        _caches = cache;
    }
    _thread.serial = _serial;
    return _thread.cache = cache;
}

void LineHeap::end_thread(void *) {
    ThreadCache *cache = _thread.all;
    _thread = {0, nullptr, nullptr, true};
    const Lock hold;
    while (cache) {
        if (cache->heap)
            cache->heap->retire(*cache);
        delete std::exchange(cache, cache->next_of_thread);
    }
}

void LineHeap::retire(ThreadCache &cache) {
    for (unsigned list = 0; list < cache.bins.size(); ++list) {
        for (Bin &bin = cache.bins[list]; bin.ready(); bin.load({}))
            _central.give(list, {bin.first, static_cast<unsigned>(bin.count)});
        _served[list] += cache.bins[list].served;
    }
    _central.give_fresh(cache.fresh);
    _ordinary += cache.ordinary;
    ThreadCache **link = &_caches;
    while (*link != &cache)
        link = &(*link)->next_of_heap;
    *link = cache.next_of_heap;
    recount_busy();
}

void LineHeap::recount_busy() {
    CpuSet busy;
    for (const ThreadCache *cache = _caches; cache; cache = cache->next_of_heap)
        if (cache->cpu >= 0)
            busy[cache->cpu] = true;
    _busy_version += std::exchange(_busy, busy) != busy;
}

/// Chooses the thread's slices again if it has moved, or others have come or gone.
void LineHeap::choose_slices(ThreadCache &cache) {
    const int cpu = std::clamp(sched_getcpu(), 0, CPU_SETSIZE - 1);
    if (std::exchange(cache.cpu, cpu) != cpu)
        recount_busy();
    else if (cache.busy_version == _busy_version)
        return;
    cache.busy_version = _busy_version;
    cache.slices.size = 0;
    const LineArena::Zone *zone = _arena->zone_of(cpu);
    if (!zone || _policy.is(Placement::stock))
        return;
    cache.first_source = zone->first_source;
    cache.slices = _policy.kind == HeapPolicy::fixed ? _fixed_slices[cpu]
                                                     : slices_for_cpu(cpu, zone->orders, _busy);
    if (_policy.kind == HeapPolicy::banded)
        cache.slices.size = std::min(cache.slices.size, _policy.placement.count);
}

/// Blocks that the thread has freed are used again before the central lists', wherever the policy
/// allows.
LineHeap::Bin *LineHeap::nearest_ready(ThreadCache &cache, unsigned size) const {
    const auto ready = [&](unsigned source) {
        Bin &bin = cache.bins[source * block_sizes + size];
        return bin.ready() ? &bin : nullptr;
    };
    Bin *bin = ready(LineArena::chosen_dense);
    for (unsigned rank = 0; !bin && rank < cache.slices.size; ++rank)
        bin = ready(cache.first_source + cache.slices.slices[rank]);
    return bin;
}

LineHeap::Bin *LineHeap::refill(ThreadCache &cache, unsigned size) {
    const Lock hold;
    choose_slices(cache);
    Bin *bin = nullptr;
    const auto draw = [&](unsigned source, size_t limit = SIZE_MAX) {
        bin = &cache.bins[source * block_sizes + size];
        if (!bin->ready() && _central.held(source) < limit)
            bin->load(_central.take(source * block_sizes + size, cache.fresh));
        return bin->first != nullptr;
    };
    const SliceList &own = cache.slices;
    const size_t dense_first =
        _policy.is(Placement::stock) ? SIZE_MAX : _policy.dense_first_bytes * _busy.count();
    if (draw(LineArena::chosen_dense, dense_first))
        return bin;
    for (unsigned rank = 0; _policy.kind == HeapPolicy::dynamic && rank < own.size; ++rank)
        if (draw(cache.first_source + own.slices[rank], _policy.threshold_bytes))
            return bin;
    for (unsigned tried = 0; tried < own.size; ++tried)
        if (draw(cache.first_source + own.slices[cache.turn[size]++ % own.size],
                 _policy.kind == HeapPolicy::banded ? _policy.threshold_bytes : SIZE_MAX))
            return bin;
    return draw(LineArena::overflow) || draw(LineArena::chosen_dense) ? bin : nullptr;
}

[[gnu::noinline]] void *LineHeap::allocate_slow(unsigned size) {
    ThreadCache *cache = own_cache();
    if (!cache) {
        const unsigned list = LineArena::overflow * block_sizes + size;
        const Lock hold;
        Region fresh;
        const Batch batch = _central.take(list, fresh);
        _central.give_fresh(fresh);
        if (batch.first) {
            _central.give(list, {batch.first->next, batch.count - 1});
            ++_served[list];
            batch.first->mark = 0;
        }
        return batch.first;
    }
    Bin *bin = cache->current[size];
    if (bin->served % choice_interval == 0)
        bin = nullptr;
    else if (!bin->first)
        bin = nearest_ready(*cache, size);
    if (!bin && !(bin = refill(*cache, size)))
        return nullptr;
    cache->current[size] = bin;
    if (!is_intact(bin->first))
        abort_on_misuse("malloc(): a free block has been written to");
    return bin->pop();
}

void LineHeap::require_in_use(const void *block) const {
    if (reinterpret_cast<uintptr_t>(block) % bytes_of(block) != 0)
        abort_on_misuse("free(): invalid pointer");
    if (!_central.may_be_free(block))
        return;
    const Lock hold;
    if (static_cast<const FreeBlock *>(block)->mark == _central.mark() ||
        _central.starts_batch(block))
        abort_on_misuse("free(): double free detected");
}

[[gnu::noinline]] void LineHeap::release_slow(void *block, unsigned list) {
    require_in_use(block);
    ThreadCache *cache = own_cache();
    if (!cache) {
        const Lock hold;
        return _central.give(list, {new (block) FreeBlock{}, 1});
    }
    Bin &bin = cache->bins[list];
    if (block == bin.first) // its mark has been overwritten since
        abort_on_misuse("free(): double free detected");
    if (bin.count == Batch::max_count) {
        if (FreeBlock *full = bin.spare.load(std::memory_order_relaxed)) {
            const Lock hold;
            _central.give(list, {full, Batch::max_count});
        }
        bin.spare.store(bin.first, std::memory_order_relaxed);
        bin.load({});
    }
    bin.push(block, _central.mark());
}

int LineHeap::slice_of(const void *block) const {
    const unsigned source = owns(block) ? _central.list_of(block) / block_sizes : 0;
    return source < LineArena::first_placed ? -1 : static_cast<int>(_arena->slice_of(source));
}

HeapStatistics LineHeap::statistics() const {
    HeapStatistics found;
    found.placement = _policy.name();
    found.reason = _reason;
    found.threshold_bytes = _policy.threshold_bytes;
    found.bytes_per_slice.resize(map().slices());
    found.placed_bytes_per_slice.resize(map().slices());
    for (const LineArena::Zone &zone : _arena->zones())
        found.arena_bytes += zone.region.bytes;
    size_t free_bytes = found.arena_bytes;

    const Lock hold;
    for (unsigned source = 0; source < _arena->sources(); ++source) {
        size_t used = _central.held(source);
        uint64_t served_bytes = 0;
        for (unsigned list = source * block_sizes; list < (source + 1) * block_sizes; ++list) {
            uint64_t served = _served[list];
            for (const ThreadCache *cache = _caches; cache; cache = cache->next_of_heap) {
                const Bin &bin = cache->bins[list];
                served += bin.served;
                used -= std::min(used, (bin.count + (bin.spare ? Batch::max_count : 0)) *
                                           bytes_in_list(list));
            }
            served_bytes += served * bytes_in_list(list);
            found.overflows += source == LineArena::overflow ? served : 0;
        }
        (source < LineArena::first_placed ? found.dense_bytes : found.placed_bytes) += served_bytes;
        if (source >= LineArena::first_placed) {
            found.placed_bytes_per_slice[_arena->slice_of(source)] += served_bytes;
            found.bytes_per_slice[_arena->slice_of(source)] += used;
            free_bytes -= used;
        }
    }
    found.unused_lines = free_bytes / line_bytes;
    found.ordinary = _ordinary;
    for (const ThreadCache *cache = _caches; cache; cache = cache->next_of_heap)
        found.ordinary += cache->ordinary;
    return found;
}

} // namespace nearslice
