// One round of std::map and std::list under each allocator. Every node is one aligned line.
#include "base/clock.hh"
#include "base/cpu.hh"
#include "base/error.hh"
#include "base/quantile.hh"
#include "base/random.hh"
#include "bench/peer_allocators.hh"
#include "commands.hh"
#include "summary/summary.hh"

#include <atomic>
#include <future>
#include <iostream>
#include <list>
#include <nlohmann/json.hpp>
#include <numeric>

namespace nearslice {
namespace {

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

/// Its order is that of `keys`, and not the order in which the nodes were allocated.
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

class Meeting {
public:
    explicit Meeting(size_t threads) : _threads(threads) {}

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
               Meeting &meeting) {
    constexpr int turns = 5;
    Random random(seed);
    std::vector<uint64_t> keys(nodes);
    std::iota(keys.begin(), keys.end(), 0);
    random.shuffle(keys);
    std::vector<std::pair<std::string, Lap>> laps;
    for (const auto &[name, arm] : arms)
        laps.emplace_back(name, build(arm, keys));

    std::map<std::string, std::vector<double>> cycles;
    const size_t warming_laps = std::clamp<size_t>(nodes / 8192, 3, 8);
    for (int turn = 0; turn < turns; ++turn) {
        random.shuffle(laps);
        for (const auto &[name, lap] : laps) {
            meeting.wait();
            for (size_t left = nodes * line_bytes > llc_bytes() ? 1 : warming_laps; left > 0;
                 --left)
                lap();
            cycles[name].push_back(lap());
        }
    }
    Json medians;
    for (const auto &[name, samples] : cycles)
        medians[name] = median(samples);
    return medians;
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

    Meeting meeting(cpus.size());
    const uint64_t seed = fenced_cycles();
    std::vector<std::future<Json>> threads;
    threads.reserve(cpus.size());
    for (const unsigned cpu : cpus)
        threads.push_back(std::async(std::launch::async, [&, cpu] {
            try {
                const ScopedPin pin(cpu);
                return time_arms(arms, bytes / line_bytes / cpus.size(), build, seed, meeting);
            } catch (...) {
                meeting.abandon();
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
        used[name] = {
            {"placement", counts.placement},
            {"reason", counts.reason},
            {"threshold_bytes", counts.threshold_bytes},
            {"placed_fraction", placed / (placed + static_cast<double>(counts.dense_bytes))}};
    }
    return {{"cycles_by_thread", cycles}, {"heaps", used}};
}

} // namespace

void containers_command(const std::vector<unsigned> &cpus, const std::string &container,
                        size_t bytes, const std::vector<std::string> &arms) {
    std::cout << one_case(cpus, bytes, container == "map" ? map_lookups : list_walks, arms) << '\n';
}

} // namespace nearslice
