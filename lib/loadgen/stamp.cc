#include "loadgen/stamp.hh"

#include "loadgen/flow_headers.hh"

namespace nearslice {

std::optional<PayloadSpan> find_payload(const uint8_t *frame, unsigned bytes) {
    if (const std::optional<PayloadSpan> payload = find_ipv4_payload(frame, bytes))
        return payload;
    const std::optional<FlowHeaders> headers = FlowHeaders::find(frame, bytes);
    if (!headers)
        return std::nullopt;
    const Transport &transport = headers->transport;
    return PayloadSpan{transport.offset + headers->transport_header_bytes,
                       transport.offset + transport.bytes, transport.fragment};
}

bool grow_to_hold_stamp(uint8_t *frame, PayloadSpan &payload, unsigned max_bytes) {
    const std::optional<FlowHeaders> headers = FlowHeaders::find(frame, payload.end);
    const unsigned end = payload.start + sizeof(Stamp);
    if (!headers || payload.fragment || end > max_bytes)
        return false;
    std::fill(frame + payload.end, frame + end, 0);
    payload.end = end;
    set_enclosing_lengths(frame, end);
    if (headers->transport.over_ipv4) {
        auto *ip = reinterpret_cast<Ipv4Header *>(frame + headers->ip_at);
        const uint16_t total = net16(end - headers->ip_at);
        ip->checksum = updated(ip->checksum, change(ip->total_length, total));
        ip->total_length = total;
    } else {
        auto *ip = reinterpret_cast<Ipv6Header *>(frame + headers->ip_at);
        ip->payload_length = net16(end - headers->ip_at - ipv6_header_bytes);
    }

    const uint16_t length = net16(end - headers->transport.offset);
    if (headers->kind == FlowHeaders::udp) { // the pseudo-header repeats UDP's own length
        uint8_t *field = frame + headers->transport.offset + udp_length_at;
        const uint64_t longer = change(load<uint16_t>(field), length);
        store(field, length);
        headers->update_checksum(frame, longer, longer);
    } else {
        headers->update_checksum(frame, 0, change(net16(headers->transport.bytes), length));
    }
    return true;
}

} // namespace nearslice
