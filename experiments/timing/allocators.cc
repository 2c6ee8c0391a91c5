// The timed loops of `nearslice bench allocator`. The heap and its peers are all called the same
// way, in one process.
#include "base/clock.hh"
#include "base/cpu.hh"
#include "base/error.hh"
#include "base/json.hh"
#include "base/statistics.hh"
#include "command.hh"
#include "heap/line_arena.hh"
#include "interleave.hh"
#include "nearslice/heap.hh"
#include "slice/probe.hh"

#include <atomic>
#include <dlfcn.h>
#include <future>
#include <iostream>
#include <list>
#include <map>
#include <numeric>

namespace nearslice {

namespace {

struct AllocatorArm {
    void *self;
    void *(*allocate)(void *self, size_t bytes); ///< aligned to its size, which is 16, 32 or 64
    void (*release)(void *self, void *block, size_t bytes);
};
using AllocatorArms = std::map<std::string, AllocatorArm>;

/// Loads a function of a peer. The peer's own malloc stays private, so it does not replace this
/// process's.
template <typename Function>
Function *from_library(const char *library, const char *package, const char *name) {
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    if (void *function = handle ? dlsym(handle, name) : nullptr)
        return reinterpret_cast<Function *>(function);
    throw Error("cannot load ", library, " (", dlerror(), "): install ", package);
}

AllocatorArms peer_allocators() {
    // Both align a block of these sizes to its size unasked, so their plain malloc serves.
    static auto *const je_malloc =
        from_library<void *(size_t)>("libjemalloc.so.2", "libjemalloc2", "malloc");
    static auto *const je_free =
        from_library<void(void *, size_t, int)>("libjemalloc.so.2", "libjemalloc2", "sdallocx");
    static auto *const mi_malloc =
        from_library<void *(size_t)>("libmimalloc.so.2", "libmimalloc2.0", "mi_malloc");
    static auto *const mi_free =
        from_library<void(void *)>("libmimalloc.so.2", "libmimalloc2.0", "mi_free");
    return {{"std::allocator",
             {nullptr,
              [](void *, size_t bytes) { return operator new (bytes, std::align_val_t{bytes}); },
              [](void *, void *block, size_t bytes) {
                  operator delete (block, std::align_val_t{bytes});
              }}},
            {"jemalloc",
             {nullptr, [](void *, size_t bytes) { return je_malloc(bytes); },
              [](void *, void *block, size_t bytes) { je_free(block, bytes, 0); }}},
            {"mimalloc",
             {nullptr, [](void *, size_t bytes) { return mi_malloc(bytes); },
              [](void *, void *block, size_t) { mi_free(block); }}}};
}

AllocatorArm arm_of(Heap &heap) {
    return {&heap,
            [](void *self, size_t bytes) {
                return static_cast<Heap *>(self)->try_allocate(bytes, bytes);
            },
            [](void *self, void *block, size_t) { static_cast<Heap *>(self)->release(block); }};
}

template <typename T>
struct ArmAllocator {
    using value_type = T;

    const AllocatorArm *arm;

    explicit ArmAllocator(const AllocatorArm &one) : arm(&one) {}
    template <typename Other>
    ArmAllocator(const ArmAllocator<Other> &other) : arm(other.arm) {}

    T *allocate(size_t) {
        static_assert(sizeof(T) == line_bytes);
        void *node = arm->allocate(arm->self, line_bytes);
        if (!node || reinterpret_cast<uintptr_t>(node) % line_bytes)
            throw Error("an allocator gave no aligned line: free some memory");
        return static_cast<T *>(node);
    }
    void deallocate(T *node, size_t) { arm->release(arm->self, node, line_bytes); }
    bool operator==(const ArmAllocator &other) const { return arm == other.arm; }
    bool operator!=(const ArmAllocator &other) const { return arm != other.arm; }
};

/// Gives the cycles for each node that it visits.
using Lap = std::function<double()>;

template <typename Work>
double cycles_each(size_t count, Work work) {
    const uint64_t start = fenced_cycles();
    const volatile uint64_t sum = work();
    static_cast<void>(sum);
    return static_cast<double>(fenced_cycles() - start) / static_cast<double>(count);
}

Lap map_lookups(const AllocatorArm &arm, const std::vector<uint64_t> &keys) {
    using Value = std::array<uint64_t, 3>;
    using Nodes = ArmAllocator<std::pair<const uint64_t, Value>>;
    const auto map = std::make_shared<std::map<uint64_t, Value, std::less<>, Nodes>>(Nodes(arm));
    for (const uint64_t key : keys)
        map->emplace(key, Value{key});
    return [map, random = Random(1)]() mutable {
        constexpr size_t lookups = 8000;
        return cycles_each(lookups, [&] {
            uint64_t sum = 0;
            for (size_t left = lookups; left > 0; --left)
                sum += map->find(random.below(map->size()))->second[0];
            return sum;
        });
    };
}

/// Builds a list in the order of `keys`, which is not the order in which its nodes were allocated.
Lap list_walks(const AllocatorArm &arm, const std::vector<uint64_t> &keys) {
    using Value = std::array<uint64_t, 6>;
    using List = std::list<Value, ArmAllocator<Value>>;
    const auto list = std::make_shared<List>(ArmAllocator<Value>(arm));
    std::vector<List::iterator> nodes(keys.size());
    for (List::iterator &node : nodes)
        node = list->emplace(list->end());
    for (const uint64_t key : keys)
        list->splice(list->end(), *list, nodes[key]);
    return [list, at = list->begin()]() mutable {
        constexpr size_t steps = 65536;
        return cycles_each(steps, [&] {
            uint64_t sum = 0;
            for (size_t left = steps; left > 0; --left, ++at) {
                at = at == list->end() ? list->begin() : at;
                sum += (*at)[0];
            }
            return sum;
        });
    };
}

class Barrier {
public:
    explicit Barrier(size_t threads) : _threads(threads) {}

    void wait() {
        const size_t until = (_arrived++ / _threads + 1) * _threads;
        while (_arrived < until)
            _mm_pause();
    }

    /// Lets the others run on without this thread.
    void abandon() { _arrived = SIZE_MAX / 2; }

private:
    size_t _threads;
    std::atomic<size_t> _arrived{0};
};

/// All threads take the arms in the same order, and time each together.
Json time_arms(const AllocatorArms &arms, size_t nodes, decltype(list_walks) build, uint64_t seed,
               Barrier &barrier) {
    constexpr int turns = 9;
    Random random(seed);
    std::vector<uint64_t> keys(nodes);
    std::iota(keys.begin(), keys.end(), 0);
    random.shuffle(keys);
    const size_t warming_laps =
        nodes * line_bytes > llc_bytes() ? 1 : std::clamp<size_t>(nodes / 8192, 3, 8);
    Samplers timed;
    for (const auto &[name, arm] : arms)
        timed.emplace_back(name, [&, lap = build(arm, keys)] {
            barrier.wait();
            for (size_t left = warming_laps; left > 0; --left)
                lap();
            return lap();
        });
    return interleave(std::move(timed), turns, seed);
}

/// Each of `names` is a peer or a placement. What follows a comma only tells two such arms apart.
Json one_case(const std::vector<unsigned> &cpus, size_t bytes, decltype(list_walks) build,
              const std::vector<std::string> &names) {
    const AllocatorArms peers = peer_allocators();
    AllocatorArms arms;
    std::map<std::string, Heap> heaps;
    for (const std::string &name : names) {
        const std::string kind = name.substr(0, name.find(','));
        arms[name] = peers.count(kind)
                         ? peers.at(kind)
                         : arm_of(heaps.try_emplace(name, HeapOptions{kind}).first->second);
    }

    Barrier barrier(cpus.size());
    const uint64_t seed = fenced_cycles();
    std::vector<std::future<Json>> threads;
    threads.reserve(cpus.size());
    for (const unsigned cpu : cpus)
        threads.push_back(std::async(std::launch::async, [&, cpu] {
            try {
                const ScopedPin pin(cpu);
                return time_arms(arms, bytes / line_bytes / cpus.size(), build, seed, barrier);
            } catch (...) {
                barrier.abandon();
                throw;
            }
        }));
    Json cycles = Json::array();
    for (std::future<Json> &thread : threads)
        cycles.push_back(thread.get());
    Json used;
    for (const auto &[name, heap] : heaps) {
        const HeapStatistics counts = heap.statistics();
        const auto placed = static_cast<double>(counts.placed_bytes);
        used.set(name, {{"placement", counts.placement},
                        {"reason", counts.reason},
                        {"threshold_bytes", counts.threshold_bytes},
                        {"placed_fraction",
                         placed / (placed + static_cast<double>(counts.dense_bytes))}});
    }
    return {{"cycles_by_thread", cycles}, {"heaps", used}};
}

/// Allocates `live` blocks and frees them, again and again.
double cycles_per_pair(const AllocatorArm &arm, size_t live) {
    constexpr size_t pairs = 200'000;
    std::vector<void *> blocks(live);
    const uint64_t start = fenced_cycles();
    for (size_t done = 0; done < pairs; done += live) {
        for (void *&block : blocks)
            *static_cast<volatile char *>(block = arm.allocate(arm.self, line_bytes)) = 1;
        for (void *block : blocks)
            arm.release(arm.self, block, line_bytes);
    }
    return static_cast<double>(fenced_cycles() - start) / pairs;
}

Json pair_costs() {
    AllocatorArms arms = peer_allocators();
    Heap automatic;
    Heap nearest({"nearest"});
    arms["auto"] = arm_of(automatic);
    arms["nearest"] = arm_of(nearest);
    Json costs;
    for (const size_t live : {1, 100, 10'000}) {
        Samplers timed;
        for (const auto &[name, arm] : arms)
            timed.emplace_back(name, [&one = arm, live] { return cycles_per_pair(one, live); });
        costs.set(concat(live), interleave(timed));
    }
    return costs;
}

/// Times pointer chases through several layouts. The sparse one has as many pages as one slice
/// needs, but uses every slice, so it shows the TLB's part.
Json layouts(unsigned cpu) {
    const SliceMap found = select_map(Machine::real(), {cpu});
    const LineArena arena(found, LineArena::usual_bytes(found), 0);
    if (arena.zones().empty())
        throw Error("timing shows no slices on this machine, so nothing can be placed");
    const Region region = arena.zones()[0].region;
    const Evictor evictor;
    Random random(1);
    Json all;
    for (const size_t bytes : {l2_bytes() / 2, l2_bytes(), 2 * l2_bytes()}) {
        const auto in = [&](Placement::Kind kind) {
            return lines_in(arena.map(), cpu, region,
                            Placement{kind}.slices(arena.map().order(cpu)), bytes / line_bytes);
        };
        const Lines nearest = in(Placement::nearest);
        Lines sparse = first_lines(region, (nearest.back() - region.base) / line_bytes);
        random.shuffle(sparse);
        sparse.resize(nearest.size());
        const std::map<std::string, PointerChase> chases = {
            {"dense", {first_lines(region, nearest.size()), random, 0}},
            {"sparse", {sparse, random, 1}},
            {"nearest", {nearest, random, 2}},
            {"farthest", {in(Placement::farthest), random, 3}}};
        Samplers timed;
        for (const auto &[name, chase] : chases) {
            timed.emplace_back(name + " from the LLC",
                               [&, &one = chase] { return evictor.llc_lap(one); });
            timed.emplace_back(name, [&one = chase] { return one.settled_lap(); });
        }
        all.set(concat(bytes), interleave(timed));
    }
    return all;
}

} // namespace

/// Times a std::map or a std::list under each allocator, with a thread on each CPU.
void containers_command(const Arguments &arguments) {
    std::cout << one_case(arguments.list<unsigned>("cpus"), arguments.get<uint64_t>("bytes"),
                          arguments.get("container") == "map" ? map_lookups : list_walks,
                          arguments.list("arms"))
              << '\n';
}

/// Times allocation itself, and apart from that what a sparse layout gains and loses.
void heap_costs_command(const Arguments &arguments) {
    const auto cpu = arguments.get<unsigned>("cpu");
    const ScopedPin pin(cpu);
    std::cout << Json{{"l2_bytes", l2_bytes()},
                      {"llc_bytes", llc_bytes()},
                      {"pairs", pair_costs()},
                      {"layouts", layouts(cpu)}}
              << '\n';
}

} // namespace nearslice
