#include "kvs/server.hh"

#include "net/checksum.hh"
#include "slice/calibration.hh"
#include "slice/probe.hh"

#include <algorithm>

namespace nearslice {

namespace {

/// Gives the message room for another value. The trailer stays at its end.
void resize_value(Ipv4Header &ip, KvMessage &message, unsigned bytes) {
    uint8_t *const start = reinterpret_cast<uint8_t *>(&message);
    const uint8_t *trailer = start + KvMessage::bytes_with(message.value_bytes());
    uint8_t *moved = start + KvMessage::bytes_with(bytes);
    std::memmove(moved, trailer, reinterpret_cast<uint8_t *>(&ip) + ip.total_bytes() - trailer);
    if (bytes % 2)
        message.value()[bytes] = 0;
    message.value_length = net16(bytes);
    ip.total_length = net16(ip.total_bytes() + (moved - trailer));
}

KvStatus answer(KvStore &items, Ipv4Header &ip, KvMessage &message, uint32_t hash, unsigned room) {
    if (message.operation == KvOperation::erase)
        return items.erase(message.key, hash) ? KvStatus::ok : KvStatus::not_found;
    if (message.operation == KvOperation::set) {
        const bool stored = items.set(message.key, hash, message.value(), message.value_bytes());
        resize_value(ip, message, 0);
        return stored ? KvStatus::ok : KvStatus::full;
    }
    const KvStore::Entry *entry = items.use(message.key, hash);
    if (!entry)
        return KvStatus::not_found;
    if (ip.total_bytes() + round_up(entry->bytes, 2) > std::min<unsigned>(room, UINT16_MAX))
        return KvStatus::no_room;
    resize_value(ip, message, entry->bytes);
    items.read(*entry, message.value());
    return KvStatus::ok;
}

void make_reply(Ipv4Header &ip, uint16_t old_length) {
    constexpr uint8_t reply_ttl = 64;
    const uint32_t client = ip.source;
    ip.source = ip.destination;
    ip.destination = client;
    ip.checksum = updated(ip.checksum, change<uint16_t>(old_length, ip.total_length) +
                                           change<uint16_t>(ip.ttl, reply_ttl));
    ip.ttl = reply_ttl;
    uint8_t *udp = ip.payload();
    const auto ports = load<uint32_t>(udp);
    store(udp, ports << 16 | ports >> 16);
    store(udp + udp_length_at, net16(ip.total_bytes() - ip.header_bytes()));
    store<uint16_t>(udp + udp_checksum_at, 0);
}

} // namespace

void serve(KvStore &store, Burst &burst, const Burst::Column<uint32_t> &room) {
    Burst::Column<KvMessage *> messages;
    Burst::Column<uint32_t> hashes;
    const unsigned size = burst.size;
    for (unsigned i = 0; i < size; ++i) {
        KvMessage *message = messages[i] = find_kv_message(burst.ip[i], burst.bytes[i]);
        if (message && message->status == KvStatus::request &&
            (message->operation == KvOperation::set || message->value_length == 0)) {
            store.prefetch_entry(hashes[i] = store.hash(message->key));
        } else {
            messages[i] = nullptr;
            burst.set_verdict(i, Verdict::bad_request);
        }
    }
    for (unsigned i = 0; i < size; ++i)
        if (messages[i])
            store.prefetch_item(hashes[i]);
    for (unsigned i = 0; i < size; ++i)
        if (KvMessage *message = messages[i]) {
            Ipv4Header &ip = *burst.ip[i];
            const uint16_t old_length = ip.total_length;
            message->status = answer(store, ip, *message, hashes[i], room[i]);
            make_reply(ip, old_length);
        }
}

HotArea::HotArea(SliceMap map, unsigned cpu, size_t bytes, Placement placement)
    : arena(round_up(bytes * map.slices() / members(placement.slices(map.order(cpu))).size(),
                     page_bytes),
            local_socket(cpu), "the hot items"),
      layout(placement) {
    refresh_order(Machine::real(), map, cpu);
    map.classify(cpu, arena.region());
    const size_t count = bytes / line_bytes;
    const auto lines_of = [&](Placement one) {
        return lines_in(map, cpu, arena.region(), one.slices(map.order(cpu)), count);
    };

    if (placement.kind == Placement::automatic) {
        const std::vector<Placement> candidates = nearest_few(map.slices());
        const Pages dense(bytes);
        const BestLayout best_layout = calibrate_layout(candidates.size(), [&](size_t candidate) {
            const Lines placed = lines_of(candidates[candidate]);
            return placed.empty()
                       ? LayoutGain{0, 0}
                       : measure_layout(cpu, placed, first_lines(dense.region(), placed.size()));
        });
        layout = best_layout.gain.wins() ? candidates[best_layout.candidate]
                                         : Placement{Placement::stock};
    }
    if (layout.kind != Placement::stock)
        lines = lines_of(layout);
}

} // namespace nearslice
