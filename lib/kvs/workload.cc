#include "kvs/workload.hh"

#include "base/error.hh"
#include "base/statistics.hh"
#include "loadgen/stamp.hh"
#include "trace/repair.hh"

#include <numeric>

namespace nearslice {
namespace {

using KvValue = std::array<uint8_t, max_kv_value>;

KvKey key_for(uint64_t number) {
    KvKey key{};
    store(key.data(), __builtin_bswap64(number));
    return key;
}

void make_value(KvValue &value, unsigned bytes, uint32_t key, uint32_t id) {
    constexpr uint64_t odd = 0x9e3779b97f4a7c15;
    const uint64_t first = (uint64_t{key} << 32 | id) * odd + 1;
    for (size_t at = 0; at < bytes; at += sizeof first)
        store(&value[at], (first ^ first >> 32) + at * odd);
}

void check_sizes(uint32_t keys, unsigned value_bytes) {
    if (keys == 0 || keys > KvStore::max_items || value_bytes > max_kv_value)
        throw InputError("a workload has 1 to ", KvStore::max_items, " keys, with values of up to ",
                         max_kv_value, " bytes: give a size within that");
}

} // namespace

void make_requests(const KvWorkload &workload, const FrameSink &sink) {
    constexpr uint64_t gap_ns = 1000;
    constexpr unsigned message_at = ethernet_header_bytes + sizeof(Ipv4Header) + udp_header_bytes;
    check_sizes(workload.keys, workload.value_bytes);
    if (workload.requests >= UINT32_MAX) // each has an id of 32 bits
        throw InputError("cannot make ", workload.requests, " requests: give at most ",
                         UINT32_MAX - 1);
    if (workload.get_percent + workload.delete_percent > 100)
        throw InputError("GETs and DELETEs add up to over 100%: lower one of them");
    Random random(workload.seed);
    const Zipf rank(workload.keys, workload.skew);
    const uint64_t first = random.below(workload.keys);
    uint64_t stride = workload.keys * 0.618; // so that popular keys are not neighbours
    while (std::gcd(stride, uint64_t{workload.keys}) != 1)
        ++stride;

    KvValue value;
    for (uint64_t number = 0; number < workload.requests; ++number) {
        const uint32_t key = (first + rank(random) * stride) % workload.keys;
        const uint32_t id = number + 1;
        const uint64_t draw = random.below(100);
        const KvOperation operation = draw < workload.get_percent ? KvOperation::get
                                      : draw < workload.get_percent + workload.delete_percent
                                          ? KvOperation::erase
                                          : KvOperation::set;
        const unsigned value_bytes = operation == KvOperation::set ? workload.value_bytes : 0;
        const unsigned bytes = message_at + KvMessage::bytes_with(value_bytes) + sizeof(Stamp);

        std::array<uint8_t, message_at + KvMessage::bytes_with(max_kv_value) + sizeof(Stamp)> frame;
        std::fill_n(frame.begin(), bytes, 0);
        frame[0] = 2;
        store(&frame[6], synthetic_source_mac);
        store(&frame[12], net16(ethertype_ipv4));
        store(&frame[ethernet_header_bytes],
              Ipv4Header{0x45, 0, net16(bytes - ethernet_header_bytes), 0, 0, 64, protocol_udp, 0,
                         net32(0x0a000001), net32(0xc0000201)});
        store(&frame[message_at - udp_header_bytes],
              std::array{net16(32768 + key % 1024), net16(11311),
                         net16(bytes - message_at + udp_header_bytes)});
        store(&frame[message_at],
              KvMessage{KvMessage::expected_magic, KvMessage::expected_version, operation,
                        KvStatus::request, 0, net16(value_bytes), net32(id), key_for(key)});
        make_value(value, value_bytes, key, id);
        std::copy_n(value.begin(), value_bytes, &frame[message_at + sizeof(KvMessage)]);
        repair_checksums(frame.data(), bytes);
        sink(frame.data(), bytes, number * gap_ns);
    }
}

void fill_store(KvStore &store, uint32_t keys, unsigned value_bytes) {
    constexpr uint32_t ahead = 16;
    KvValue value;
    for (uint32_t number = 0; number < keys; ++number) {
        store.prefetch_entry(store.hash(key_for(number + ahead)));
        const KvKey key = key_for(number);
        make_value(value, value_bytes, number, 0);
        if (!store.set(key, store.hash(key), value.data(), value_bytes))
            throw InputError("cannot fill ", keys, " keys into a store for ", number,
                             ": raise its capacity");
    }
}

KvChecker::KvChecker(uint32_t keys, uint32_t filled, unsigned value_bytes)
    : _value_bytes(value_bytes) {
    check_sizes(keys, value_bytes);
    _ids.resize(std::min(filled, keys), 0);
    _ids.resize(keys, absent);
}

bool KvChecker::follow(const KvMessage &reply, uint32_t key) {
    const uint32_t id = _ids[key];
    const KvStatus expected = id == absent ? KvStatus::not_found : KvStatus::ok;
    if (reply.operation == KvOperation::set) {
        _ids[key] = net32(reply.id);
        return reply.status == KvStatus::ok;
    }
    if (reply.operation == KvOperation::erase)
        _ids[key] = absent;
    const unsigned bytes = reply.operation == KvOperation::get && id != absent ? _value_bytes : 0;
    KvValue value;
    make_value(value, bytes, key, id);
    return reply.status == expected && reply.value_bytes() == bytes &&
           std::memcmp(reply.value(), value.data(), bytes) == 0;
}

void KvChecker::check(const Burst &burst) {
    Burst::Column<const KvMessage *> replies;
    Burst::Column<uint32_t> keys;
    unsigned count = 0;
    for (unsigned i = 0; i < burst.size; ++i) {
        const KvMessage *reply = find_kv_message(burst.ip[i], burst.bytes[i]);
        const uint64_t key = reply ? __builtin_bswap64(load<uint64_t>(&reply->key)) : UINT64_MAX;
        if (key >= _ids.size() || reply->status == KvStatus::request ||
            reply->key != key_for(key)) {
            ++_counts.foreign;
        } else if (reply->status == KvStatus::full || reply->status == KvStatus::no_room) {
            ++_counts.refused;
        } else {
            __builtin_prefetch(&_ids[key]);
            replies[count] = reply;
            keys[count++] = key;
        }
    }
    for (unsigned i = 0; i < count; ++i)
        ++(follow(*replies[i], keys[i]) ? _counts.right : _counts.wrong);
}

} // namespace nearslice
