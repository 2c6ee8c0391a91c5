// IP packets for the key-value store. A reply must be a sound message that fits its buffer.
#include "fuzz.hh"
#include "kvs/server.hh"

namespace nearslice {

static void fuzz_requests(std::string_view input) {
    KvStore store(4, 200, 1);
    while (!input.empty()) {
        std::vector<uint8_t> packet = take_piece(input);
        const size_t bytes = packet.size();
        if (bytes < sizeof(Ipv4Header))
            continue;
        const uint32_t room = bytes + size_t{5} * packet[1]; // chosen by the type of service
        packet.resize(room);
        packet.shrink_to_fit();
        auto *ip = reinterpret_cast<Ipv4Header *>(packet.data());
        Burst burst;
        burst.add(&packet, ip, bytes);
        serve(store, burst, {room});
        if (burst.verdict[0] == Verdict::pass) {
            const KvMessage *reply = find_kv_message(ip, room);
            require(reply && reply->status != KvStatus::request);
        }
    }
}

} // namespace nearslice

FUZZ_TARGET(fuzz_requests)
