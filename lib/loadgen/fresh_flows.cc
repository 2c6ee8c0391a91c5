#include "loadgen/fresh_flows.hh"

#include "net/checksum.hh"
#include "trace/flows.hh"

namespace nearslice {

void freshen_flow(uint8_t *frame, unsigned bytes, uint64_t pass) {
    constexpr unsigned lowest = 1024;
    constexpr unsigned ports = 65536 - lowest;
    // Prime to `ports`, and near its golden section, so that a run of neighbouring ports is slow
    // to land on itself.
    constexpr unsigned step = 39'869;

    const FlowFields fields = FlowFields::find(frame, bytes);
    const bool udp = fields.protocol == protocol_udp;
    const unsigned checksum_at = fields.ports_at + (udp ? udp_checksum_at : tcp_checksum_at);
    if (pass == 0 || fields.ports_at == 0 || checksum_at + 2 > bytes)
        return;
    uint8_t *source = frame + fields.ports_at;
    const uint8_t *addresses = frame + fields.addresses_at;
    int order = std::memcmp(source, source + 2, 2);
    if (order == 0)
        order = std::memcmp(addresses, addresses + fields.address_bytes, fields.address_bytes);

    uint8_t *field = order >= 0 ? source : source + 2;
    const auto before = load<uint16_t>(field);
    const uint16_t after = net16(lowest + (net16(before) + ports - lowest + pass * step) % ports);
    store(field, after);
    update_transport_checksum(frame + checksum_at, fold(change(before, after)), udp);
}

} // namespace nearslice
