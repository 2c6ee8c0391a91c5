#include "base/statistics.hh"
#include "kvs/server.hh"
#include "kvs/workload.hh"
#include "support.hh"

#include <map>

namespace nearslice {
namespace {

/// Straight from docs/formats.md.
Bytes kv_payload(uint8_t operation, uint8_t status, unsigned key, const Bytes &value,
                 const Bytes &trailer) {
    Bytes payload = {'K',
                     'V',
                     1,
                     operation,
                     status,
                     0,
                     static_cast<uint8_t>(value.size() >> 8),
                     static_cast<uint8_t>(value.size()),
                     1,
                     2,
                     3,
                     4};
    payload.resize(76, 0x55);
    payload[12 + key % 64] = key / 64;
    payload.insert(payload.end(), value.begin(), value.end());
    payload.resize((payload.size() + 1) / 2 * 2);
    payload.insert(payload.end(), trailer.begin(), trailer.end());
    return payload;
}

const Tuple kv_client = {0x0a000001, 4000, 0xc0000201, 11311};

/// The buffer has exactly `room`, so the sanitizer sees any overrun.
Verdict ask(KvStore &store, TestPacket &packet, size_t room = 1500) {
    const size_t bytes = packet.bytes.size();
    packet.bytes.resize(std::max(room, bytes));
    packet.bytes.shrink_to_fit();
    const Verdict verdict = pass(packet, [&](Burst &burst) {
        const Burst::Column<uint32_t> rooms = {burst.bytes[0]};
        burst.bytes[0] = bytes;
        serve(store, burst, rooms);
    });
    packet.bytes.resize(packet.get(2, 2));
    return verdict;
}

struct HotEighth {
    Pages memory{1 << 16};
    Lines lines;

    explicit HotEighth(KvStore &store) {
        for (size_t at = 3 * 64; at < memory.region().bytes; at += 8 * 64)
            lines.push_back(memory.region().base + at);
        store.set_hot_lines(memory.region(), lines);
    }
};

TEST(Kvs, AgreesWithAMapWhileItemsMove) {
    constexpr unsigned capacity = 150;
    KvStore store(capacity, 1024, 1);
    const HotEighth hot(store);
    std::map<unsigned, Bytes> model;
    Random random(1);
    const Zipf rank(400, 0.99);
    for (unsigned step = 0; step < 10'000; ++step) {
        const unsigned key = (rank(random) + step / 2500 * 100) % 400;
        const uint8_t operation = random.below(10) < 8 ? 1 : random.below(5) ? 2 : 3;
        Bytes value(operation != 2 ? 0 : random.below(8) ? 64 + key % 3 * 33 : random.below(1025));
        Bytes trailer(random.below(3) * 9);
        for (Bytes *bytes : {&value, &trailer})
            std::iota(bytes->begin(), bytes->end(), step);
        TestPacket packet(kv_client, kv_payload(operation, 0, key, value, trailer), step % 2);
        ASSERT_EQ(ask(store, packet), Verdict::pass);

        uint8_t status = model.count(key) ? 1 : 2;
        if (operation == 2 && (status = status == 1 || model.size() < capacity ? 1 : 3) == 1)
            model[key] = value;
        if (operation == 3)
            model.erase(key);
        const Bytes answer = operation == 1 && status == 1 ? model[key] : Bytes();
        TestPacket expected(kv_client.reply(), kv_payload(operation, status, key, answer, trailer),
                            step % 2);
        expected.put(expected.checksum_at(), 2, 0);
        ASSERT_EQ(packet.bytes, expected.bytes) << "step " << step;
        const auto used = load<KvKey>(&expected.bytes[expected.header() + 20]);
        for (int again = 0; again < 20; ++again) // so that items move often
            store.use(used, store.hash(used));
        if (step == 6789)
            store.set_hot_lines(hot.memory.region(), hot.lines);
    }
    EXPECT_EQ(store.counts().items, model.size());
    EXPECT_GT(store.counts().demotions, 100U);
}

TEST(Kvs, TheHotLinesFollowPopularity) {
    KvStore store(5000, 64, 1);
    fill_store(store, 5000, 64);
    const HotEighth hot(store);
    Random random(1);
    const Zipf rank(5000, 0.99);
    for (const uint64_t first : {0, 2500}) {
        const auto key_of = [&](uint64_t one) {
            KvKey key{};
            key[6] = (first + one) % 5000 >> 8;
            key[7] = (first + one) % 5000;
            return key;
        };
        for (int step = 0; step < 200'000; ++step) {
            const KvKey key = key_of(rank(random));
            ASSERT_TRUE(store.use(key, store.hash(key)));
        }
        for (uint64_t one = 0; one < 16; ++one)
            EXPECT_EQ(std::count(hot.lines.begin(), hot.lines.end(), store.address_of(key_of(one))),
                      1);
    }
}

TEST(Kvs, MalformedRequestsAreRefusedAndChangeNothing) {
    KvStore store(4, 64, 1);
    const Bytes sound = kv_payload(2, 0, 1, Bytes(10, 7), {});
    std::vector<TestPacket> bad = {TestPacket({1, 2, 3, 4, 6}, sound),
                                   TestPacket(kv_client, kv_payload(1, 0, 1, {1}, {})),
                                   TestPacket(kv_client, kv_payload(2, 0, 1, Bytes(1025), {}))};
    for (size_t bytes = 0; bytes < sound.size(); ++bytes)
        bad.emplace_back(kv_client, Bytes(sound.begin(), sound.begin() + bytes));
    for (const auto &[at, byte] : {std::pair{0, 0x46},
                                   {3, 200},
                                   {6, 0x20},
                                   {25, 9},
                                   {28, 0},
                                   {30, 2},
                                   {31, 0},
                                   {31, 4},
                                   {32, 1}})
        bad.emplace_back(kv_client, sound).bytes[at] = byte;
    for (TestPacket &packet : bad)
        EXPECT_EQ(ask(store, packet, 0), Verdict::bad_request);
    EXPECT_EQ(store.counts().items, 0U);

    TestPacket set(kv_client, sound);
    TestPacket cramped(kv_client, kv_payload(1, 0, 1, {}, {}));
    TestPacket large(kv_client, kv_payload(2, 0, 2, Bytes(1024), {}));
    for (const auto &[packet, status] : {std::pair{&set, 1}, {&cramped, 4}, {&large, 3}}) {
        ask(store, *packet, 0);
        EXPECT_EQ(packet->bytes[32], status);
    }
}

TEST(Kvs, TheCheckerFindsEachSpoiltReply) {
    KvStore store(50, 100, 1);
    fill_store(store, 30, 100);
    KvChecker checker(50, 30, 100);
    unsigned spoilt = 0;
    make_requests({1000, 50, 0.99, 60, 10, 100, 1},
                  [&](const uint8_t *frame, uint32_t bytes, uint64_t time_ns) {
                      TestPacket packet(Bytes(frame + 14, frame + bytes));
                      ask(store, packet);
                      if (packet.get(34, 2) > 0 && time_ns % 7 == 0)
                          packet.bytes[104 + ++spoilt % 100] ^= 1;
                      pass(packet, [&](Burst &burst) { checker.check(burst); });
                  });
    EXPECT_GT(spoilt, 20U);
    EXPECT_EQ(checker.counts().wrong, spoilt);
    EXPECT_EQ(checker.counts().right, 1000 - spoilt);
}

} // namespace
} // namespace nearslice
