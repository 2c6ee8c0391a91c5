#include "support/burst_element.hh"

namespace nearslice {
namespace {

bool has_ip_header(const Packet *packet) {
    return packet->has_network_header() &&
           packet->network_length() >= static_cast<int>(sizeof(Ipv4Header));
}

} // namespace

void BurstElement::push_batch(int port, PacketBatch *batch) {
    for (Packet *next = batch->first(); next;) {
        Burst burst;
        Condition condition = Condition::linked;
        unsigned size = 0;
        while (next && size < Burst::capacity) {
            Packet *packet = next;
            next = packet->next();
            if (unlikely(!has_ip_header(packet) || packet->shared()) &&
                !(packet = slow_path(packet, condition)))
                continue;
            burst.handle[size] = packet;
            burst.ip[size] = header_of(packet);
            burst.bytes[size++] = packet->network_length();
        }
        burst.size = size;
        push_burst(port, burst, condition);
    }
}

/// Handles a packet that is shared or has no IP header. Returns a packet that the engine may take,
/// or null if it was dropped.
[[gnu::noinline]] Packet *BurstElement::slow_path(Packet *packet, Condition &condition) {
    condition = rearranged(condition);
    if (!has_ip_header(packet)) {
        ++verdicts()[Verdict::bad_ip_header];
        packet->kill();
        return nullptr;
    }
    if (_access == Access::reads) {
        condition = Condition::raw;
        return packet;
    }
    packet = packet->uniqueify();
    if (!packet)
        ++verdicts()[Verdict::no_buffer];
    return packet;
}

} // namespace nearslice
