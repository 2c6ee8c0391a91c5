#include "base/statistics.hh"
#include "flow/flow_table.hh"

#include <gtest/gtest.h>
#include <map>
#include <thread>

namespace nearslice {
namespace {

/// Hashes to the last bucket with a few tags, so that it spills far and wraps round.
struct ClashingKey {
    uint64_t value;

    bool operator==(const ClashingKey &other) const { return value == other.value; }
    bool empty() const { return value == 0; }
    uint32_t hash(const FlowHasher &) const { return UINT32_MAX - value % 5; }
};

struct Entry {
    ClashingKey key;
    uint64_t value;
};

TEST(FlowTable, AgreesWithAMapThroughInsertsErasesAndSweeps) {
    FlowTable<Entry> table(32);
    std::map<uint64_t, uint64_t> model;
    Random random(1);
    for (uint64_t step = 0; step < 20000; ++step) {
        const ClashingKey key{random.between(1, 60)};
        Entry *entry = table.find(key);
        ASSERT_EQ(entry != nullptr, model.count(key.value) == 1);
        if (entry) {
            ASSERT_EQ(entry->value, model[key.value]);
            table.erase(key);
            model.erase(key.value);
        } else if (!table.full()) {
            table.insert({key, model[key.value] = step});
        }
        if (step % 7 == 0)
            table.sweep(16, [&](const Entry &old) {
                return old.value % 3 == 0 && model.erase(old.key.value);
            });
        ASSERT_EQ(table.size(), model.size());
    }
}

TEST(FlowTable, APlacedTableKeepsToItsSlicesAndGuessesWell) {
    struct Flow {
        Endpoint key;
        uint64_t value;
    };
    const unsigned cpu = allowed_cpus().front();
    SliceMap map = SliceMap::simulated(8, {cpu});
    for (const char *name : {"stock", "nearest", "slices:2+5", "nearest-3"}) {
        const Placement placement = Placement::parse(name);
        FlowTable<Flow> table(4000, {cpu, placement, &map});
        int misguessed = 0;
        for (uint64_t key = 1; key <= 4000; ++key)
            table.insert({{key}, key * 3});
        for (uint64_t key = 1; key <= 4000; ++key) {
            const Flow *flow = table.find({key});
            ASSERT_EQ(flow->value, key * 3);
            ASSERT_TRUE(!table.placed() || contains(placement.slices(map.order(cpu)),
                                                    reinterpret_cast<uintptr_t>(flow) / 64 % 8));
            const uint32_t hash = table.prefetcher()(flow->key);
            Flow *find_candidates = nullptr;
            table.find_candidates(&hash, &find_candidates, 1);
            misguessed += find_candidates != flow;
        }
        EXPECT_EQ(table.placed(), placement.kind != Placement::stock);
        EXPECT_LT(misguessed, 200) << name;
    }
}

TEST(FlowTable, AnotherThreadFindsEntriesWhileOthersComeAndGo) {
    FlowTable<Entry> table(32);
    for (uint64_t value = 1; value <= 20; ++value)
        table.insert({{value}, value});
    table.insert({{1000}, 7});

    std::atomic<bool> stop{false};
    int missed = 0;
    std::thread reader([&] {
        cpu_set_t anywhere;
        memset(&anywhere, 0xff, sizeof anywhere);
        sched_setaffinity(0, sizeof anywhere, &anywhere);
        while (!stop) {
            const std::optional<Entry> entry = table.find_concurrent({1000});
            missed += !entry || entry->value != 7;
        }
    });
    for (uint64_t step = 0; step < 100000; ++step) {
        const ClashingKey key{step % 20 + 1};
        table.erase(key);
        table.insert({key, step});
    }
    stop = true;
    reader.join();
    EXPECT_EQ(missed, 0);
}

} // namespace
} // namespace nearslice
