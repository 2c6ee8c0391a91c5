// The heap through its public interface, under ThreadSanitizer. In a simulated map of 8 slices,
// the slice is the line's number modulo 8.
#include "base/cpu.hh"
#include "base/statistics.hh"
#include "heap/calibration.hh"
#include "heap/line_heap.hh"
#include "nearslice/scattered_array.hh"

#include <deque>
#include <future>
#include <gtest/gtest.h>
#include <list>
#include <map>
#include <mutex>
#include <numeric>
#include <set>

namespace nearslice {
namespace {

constexpr size_t arena_bytes = 1 << 20;
constexpr size_t slice_lines = arena_bytes / 8 / 64;

HeapOptions simulated(const char *placement, size_t dense_bytes = 8 << 20) {
    return {placement, arena_bytes, dense_bytes, 256 * 64, "", 8};
}

unsigned true_slice(const void *block) {
    return reinterpret_cast<uintptr_t>(block) / 64 % 8;
}

size_t live_bytes(const Heap &heap) {
    const std::vector<size_t> bytes = heap.statistics().bytes_per_slice;
    return std::accumulate(bytes.begin(), bytes.end(), size_t{0});
}

class Pinned : public testing::Test {
protected:
    const std::vector<unsigned> cpus = allowed_cpus();
    const unsigned cpu = cpus.front();
    const ScopedPin pin{cpu};
};

TEST_F(Pinned, EachPolicyFillsJustItsSlicesAndThenOverflows) {
    const auto ring = [&](std::initializer_list<unsigned> steps) {
        std::set<unsigned> slices;
        for (const unsigned step : steps)
            slices.insert((cpu + step) % 8);
        return slices;
    };
    const std::vector<std::tuple<const char *, size_t, std::set<unsigned>>> cases = {
        {"nearest", 1, ring({0})},
        {"nearest-2", 2, ring({0, 1, 7})},
        {" Nearest-Half ", 4, ring({0, 1, 7, 2, 6})},
        {"farthest", 1, ring({4})},
        {"slices:2+5", 2, {2, 5}}};
    for (const auto &[placement, count, allowed] : cases) {
        Heap heap(simulated(placement));
        std::map<unsigned, size_t> lines;
        for (size_t i = 0; i < count * slice_lines; ++i) {
            const void *block = heap.allocate(64);
            ASSERT_EQ(heap.slice_of(block), static_cast<int>(true_slice(block)));
            ASSERT_TRUE(allowed.count(true_slice(block))) << placement;
            ++lines[true_slice(block)];
            ASSERT_TRUE(i != count * 64 || lines.size() == count) << "no round robin";
        }
        EXPECT_EQ(heap.slice_of(heap.allocate(64)), -1);
        const HeapStatistics found = heap.statistics();
        EXPECT_EQ(found.overflows, 1U);
        EXPECT_EQ(found.unused_lines, (8 - count) * slice_lines);
        for (const auto &[slice, used] : lines)
            EXPECT_EQ(found.bytes_per_slice[slice], 64 * used);
    }
}

TEST_F(Pinned, DynamicFillsEachSliceToTheThresholdAndThenGoesRound) {
    Heap heap(simulated("dynamic"));
    for (const unsigned slice : heap.order(cpu))
        for (int i = 0; i < 256; ++i)
            ASSERT_EQ(true_slice(heap.allocate(64)), slice);
    for (int i = 0; i < 8 * 128; ++i)
        ASSERT_GE(heap.slice_of(heap.allocate(64)), 0);
    EXPECT_EQ(heap.statistics().bytes_per_slice, std::vector<size_t>(8, (256 + 128) * 64));
}

TEST_F(Pinned, PlacementResumesOnceTheSlicesHaveRoom) {
    Heap heap(simulated("slices:3"));
    std::pmr::list<std::array<char, 48>>(slice_lines + 10, &heap).clear();
    for (int pair = 0; pair < 5000; ++pair)
        heap.release(heap.allocate(64));
    EXPECT_EQ(heap.slice_of(heap.allocate(64)), 3);
}

TEST_F(Pinned, SmallObjectsShareLinesAndLargeOnesAreCounted) {
    Heap heap(simulated("nearest"));
    for (const auto &[bytes, per_line] : {std::pair{1, 4}, {16, 4}, {24, 2}, {33, 1}}) {
        std::set<uintptr_t> lines;
        for (int i = 0; i < 256; ++i)
            lines.insert(reinterpret_cast<uintptr_t>(heap.allocate(bytes)) / 64);
        EXPECT_EQ(lines.size(), 256U / per_line);
    }
    for (const auto &[bytes, alignment] : {std::pair{65, 8}, {8, 4096}}) {
        void *block = heap.allocate(bytes, alignment);
        EXPECT_EQ(reinterpret_cast<uintptr_t>(block) % alignment, 0U);
        EXPECT_EQ(heap.slice_of(block), -1);
        heap.release(block);
    }
    EXPECT_EQ(heap.statistics().ordinary, 2U);
}

TEST_F(Pinned, ExhaustionThrowsOrGivesNullAndFreeingMendsIt) {
    Heap heap(simulated("nearest", 4096));
    std::list<std::array<char, 48>, Allocator<std::array<char, 48>>> list(heap);
    EXPECT_THROW(for (;;) list.emplace_back(), std::bad_alloc);
    EXPECT_EQ(list.size(), slice_lines + 64);
    EXPECT_EQ(heap.try_allocate(64), nullptr);
    EXPECT_THROW(static_cast<void>(heap.allocate(64)), std::bad_alloc);
    EXPECT_THROW(ScatteredArray<int>(1, heap), std::bad_alloc);
    list.clear();
    EXPECT_NO_THROW(list.resize(slice_lines + 64));
}

template <size_t bytes>
void check_scattered(Heap &heap, unsigned slice) {
    using Item = std::array<uint8_t, bytes>;
    Random random(bytes);
    std::vector<Item> model(101);
    ScatteredArray<Item> array(model.size(), heap);
    for (int step = 0; step < 300; ++step) {
        const size_t index = random.below(model.size());
        for (uint8_t &byte : model[index])
            byte = random.below(256);
        array.set(index, model[index]);
    }
    for (size_t index = 0; index < model.size(); ++index) {
        ASSERT_EQ(array.get(index), model[index]);
        if constexpr (bytes <= 64) {
            ASSERT_EQ(array[index], model[index]);
            ASSERT_EQ(true_slice(&array[index].back()), slice);
        }
    }
    EXPECT_THROW(array.get(model.size()), std::out_of_range);
    EXPECT_GE(heap.statistics().bytes_per_slice[slice], model.size() * bytes);
}

TEST_F(Pinned, AScatteredArrayAgreesWithAVector) {
    Heap heap(simulated("slices:3"));
    check_scattered<24>(heap, 3);
    check_scattered<200>(heap, 3);
    EXPECT_EQ(live_bytes(heap), 0U);
}

TEST(Threads, BlocksNeverOverlapAndAllComeBack) {
    struct Block {
        uint8_t *at;
        size_t bytes;
        uint8_t fill;
    };
    Heap heap(simulated("slices:1+6"));
    std::mutex lock;
    std::deque<Block> passed;
    const auto check_and_free = [&](Block block) {
        EXPECT_EQ(std::count(block.at, block.at + block.bytes, block.fill), block.bytes);
        heap.release(block.at);
    };
    const auto work = [&](uint64_t seed) {
        Random random(seed);
        std::vector<Block> own;
        for (int step = 0; step < 6000; ++step) {
            if (own.size() < 300 && random.below(3)) {
                const size_t bytes = random.between(33, 64) >> seed % 3;
                own.push_back({static_cast<uint8_t *>(heap.allocate(bytes)), bytes,
                               static_cast<uint8_t>(random.below(256))});
                std::memset(own.back().at, own.back().fill, bytes);
                EXPECT_TRUE(true_slice(own.back().at) == 1 || true_slice(own.back().at) == 6);
            } else if (!own.empty()) {
                std::swap(own.back(), own[random.below(own.size())]);
                std::unique_lock hold(lock);
                passed.push_back(own.back());
                own.pop_back();
                if (passed.size() > 100) {
                    const Block others = passed.front();
                    passed.pop_front();
                    hold.unlock();
                    check_and_free(others);
                }
            }
            if (step % 1000 == 0)
                heap.statistics();
        }
        return own;
    };
    // Together they allocate many times what the slices hold, and the blocks outlive their threads.
    for (uint64_t generation = 0; generation < 6; ++generation) {
        std::vector<std::future<std::vector<Block>>> threads;
        for (uint64_t thread = 0; thread < 3; ++thread)
            threads.push_back(std::async(std::launch::async, work, 3 * generation + thread));
        for (auto &thread : threads)
            for (const Block block : thread.get())
                check_and_free(block);
    }
    std::for_each(passed.begin(), passed.end(), check_and_free);
    const HeapStatistics found = heap.statistics();
    EXPECT_GT(found.placed_bytes, 6 * 2 * slice_lines * 64);
    EXPECT_EQ(found.overflows, 0U);
    EXPECT_EQ(found.unused_lines, arena_bytes / 64);
}

TEST(Threads, EveryLineOfAnEndedThreadIsUsedAgain) {
    Heap heap(simulated("slices:4"));
    struct LastWords {
        Heap *heap;
        void *block;
    };
    pthread_key_t later{}; // than the heap's own, so it runs when the thread has given up its cache
    pthread_key_create(&later, [](void *data) {
        const LastWords &last = *static_cast<LastWords *>(data);
        last.heap->release(last.block);
        last.heap->release(last.heap->allocate(8));
    });
    for (int generation = 0; generation < 3; ++generation) {
        LastWords last{&heap, nullptr};
        std::thread([&] {
            std::set<void *> blocks;
            for (size_t i = 0; i < slice_lines; ++i)
                EXPECT_EQ(heap.slice_of(*blocks.insert(heap.allocate(64)).first), 4);
            EXPECT_EQ(blocks.size(), slice_lines);
            last.block = blocks.extract(blocks.begin()).value();
            for (void *block : blocks)
                heap.release(block);
            pthread_setspecific(later, &last);
        }).join();
    }
    EXPECT_EQ(live_bytes(heap), 0U);
}

TEST(Threads, AThreadMayOutliveItsHeapsAndUseSeveral) {
    std::thread([] {
        for (int round = 0; round < 3; ++round) {
            Heap one(simulated("slices:1"));
            Heap other(simulated("slices:2"));
            std::pmr::map<int, int> first(&one);
            std::set<int, std::less<>, Allocator<int>> second(other);
            for (int i = 0; i < 200; ++i) {
                EXPECT_EQ(true_slice(&first[i]), 1U);
                EXPECT_EQ(true_slice(&*second.insert(i).first), 2U);
            }
        }
    }).join();
}

TEST(Threads, BusyCpusDivideTheSlices) {
    const SliceMap map = SliceMap::simulated(8, {0, 1, 4});
    const SliceOrders orders = {map.order(0), map.order(1), {}, {}, map.order(4)};
    const auto share = [&](unsigned cpu, unsigned busy) {
        const SliceList list = slices_for_cpu(cpu, orders, CpuSet(busy));
        return std::vector<unsigned>(list.slices.begin(), list.slices.begin() + list.size);
    };
    EXPECT_EQ(share(0, 0b1), map.order(0));
    EXPECT_EQ(share(0, 0b10001), (std::vector<unsigned>{0, 1, 7, 2}));
    EXPECT_EQ(share(4, 0b10001), (std::vector<unsigned>{4, 3, 5, 6}));

    const std::vector<unsigned> cpus = allowed_cpus();
    Heap heap(simulated("dynamic"));
    const auto fill = [&](unsigned cpu, size_t lines) {
        const ScopedPin pin(cpu);
        std::set<unsigned> slices;
        while (lines-- > 0)
            slices.insert(true_slice(heap.allocate(64)));
        return slices;
    };
    fill(cpus.front(), 1);
    EXPECT_EQ(std::async(std::launch::async, fill, cpus.back(), 4000).get().size(),
              cpus.size() > 1 ? 4U : 8U);
}

TEST_F(Pinned, TheThresholdAndAutoFollowWhatIsMeasured) {
    const LineArena arena(SliceMap::simulated(8, {cpu}), arena_bytes, 0);
    const auto placed_slices = [&](const Lines &lines) {
        std::set<unsigned> slices;
        for (const char *line : lines)
            if (static_cast<size_t>(line - arena.all().base) < arena_bytes)
                slices.insert(true_slice(line));
        return slices.size();
    };
    Stopwatch watch;
    watch.from_llc = [](const Lines &lines, const Lines &) {
        return lines.size() > 1400 ? 1.5 : 0.8;
    };
    EXPECT_EQ(decide(HeapPolicy::parse("dynamic"), arena, watch).policy.threshold_bytes,
              1280U * 64);

    watch.walking = [&](const Lines &, const Lines &banded) {
        return 1 + 0.5 / placed_slices(banded);
    };
    watch.searching = [&](const Lines &, const Lines &banded) {
        return placed_slices(banded) == 1 ? 0.9 : 1;
    };
    const HeapPolicy chosen = decide(HeapPolicy::parse("auto"), arena, watch).policy;
    EXPECT_EQ(chosen.name(), "nearest-2 between dense");

    LineHeap heap(std::make_unique<LineArena>(arena.map(), arena_bytes, 4 * l2_bytes()), chosen,
                  "");
    for (const auto &[lines, placed] :
         {std::pair{l2_bytes() / 64, false}, {2 * 1280, true}, {100, false}})
        for (size_t i = 0; i < lines; ++i)
            ASSERT_EQ(heap.slice_of(heap.allocate(64)) >= 0, placed);

    watch.searching = [](const Lines &, const Lines &) { return 0.9; };
    EXPECT_EQ(decide(HeapPolicy::parse("auto"), arena, watch).policy.name(), "stock");
}

} // namespace
} // namespace nearslice
