#include "trace/trace_stats.hh"

#include "net/headers.hh"
#include "trace/repair.hh"
#include "trace/synth.hh"

#include <algorithm>

namespace nearslice {

void TraceStats::add(const Record &record) {
    ++packets;
    original_bytes += record.original_bytes;
    captured_bytes += record.captured_bytes;
    ++by_size[std::min(record.original_bytes, largest_size)];
    add_in_time(record);

    std::array<uint8_t, 320> head;
    const std::optional<FrameSize> size = to_ethernet(record, head.data(), head.size());
    if (!size)
        return unreadable.add(record);
    lengths_lost +=
        size->captured == size->original && lost_frame_length(head.data(), size->captured);
    _labelled += is_synthetic(head.data());
    const EtherPayload payload = ether_payload(head.data(), size->captured);
    const size_t protocol_at = payload.offset + offsetof(Ipv4Header, protocol);
    if (payload.type == ethertype_ipv4 && protocol_at < size->captured) {
        ipv4_tcp += head[protocol_at] == protocol_tcp;
        ipv4_udp += head[protocol_at] == protocol_udp;
    }
    ipv6 += payload.type == ethertype_ipv6;
    if (payload.type == ethertype_ipv4 || payload.type == ethertype_ipv6)
        ++_flows[_flow_ids.identify(head.data(), size->captured).one_way];
    else
        ++not_ip;
}

void TraceStats::add_in_time(const Record &record) {
    const auto count = [](Traffic &traffic, Traffic more) {
        traffic.packets += more.packets;
        traffic.bytes += more.bytes;
    };
    _earliest_ns = std::min(_earliest_ns, record.time_ns);
    _latest_ns = std::max(_latest_ns, record.time_ns);
    const uint64_t time_ns = timeline.advance(record.time_ns);

    if (time_ns / ns_per_second != _second)
        _in_second = {};
    _second = time_ns / ns_per_second;
    count(_in_second, {1, record.original_bytes});
    _peak = {std::max(_peak.packets, _in_second.packets), std::max(_peak.bytes, _in_second.bytes)};

    constexpr size_t max_bins = 512;
    for (; time_ns / bin_ns >= max_bins; bin_ns *= 2) {
        std::vector<Traffic> wider((by_time.size() + 1) / 2);
        for (size_t bin = 0; bin < by_time.size(); ++bin)
            count(wider[bin / 2], by_time[bin]);
        by_time = wider;
    }
    by_time.resize(time_ns / bin_ns + 1);
    count(by_time.back(), {1, record.original_bytes});
}

std::vector<uint64_t> TraceStats::flow_sizes() const {
    std::vector<uint64_t> sizes;
    sizes.reserve(_flows.size());
    for (const auto &flow : _flows)
        sizes.push_back(flow.second);
    std::sort(sizes.rbegin(), sizes.rend());
    return sizes;
}

} // namespace nearslice
