#include "trace/census.hh"

#include "net/headers.hh"
#include "trace/link_layer.hh"
#include "trace/synth.hh"

#include <algorithm>

namespace nearslice {

Census take_census(const std::string &path) {
    CaptureReader reader(path);
    Census census;
    uint64_t labelled = 0;
    std::array<uint8_t, 64> head{};
    for (Record record{}; reader.next(record);) {
        ++census.packets;
        census.original_bytes += record.original_bytes;
        census.captured_bytes += record.captured_bytes;
        ++census.by_size[(record.original_bytes >= 100) + (record.original_bytes > 500)];

        const std::optional<FrameSize> size = to_ethernet(record, head.data(), head.size());
        if (!size)
            continue;
        labelled += std::equal(synthetic_source_mac.begin(), synthetic_source_mac.end(), &head[6]);
        const EtherPayload payload = ether_payload(head.data(), size->captured);
        const size_t protocol_at = payload.offset + offsetof(Ipv4Header, protocol);
        if (payload.type == ethertype_ipv4 && protocol_at < size->captured) {
            census.ipv4_tcp += head[protocol_at] == protocol_tcp;
            census.ipv4_udp += head[protocol_at] == protocol_udp;
        }
    }
    census.synthetic = labelled > 0 && labelled == census.packets;
    census.cut_short = reader.cut_short();
    return census;
}

} // namespace nearslice
