// What a capture holds, as it was recorded.
#pragma once

#include "trace/capture_reader.hh"
#include "trace/flows.hh"
#include "trace/link_layer.hh"
#include "trace/timeline.hh"

#include <unordered_map>

namespace nearslice {

struct Traffic {
    uint64_t packets = 0;
    uint64_t bytes = 0;
};

class TraceStats {
public:
    /// Sizes from this one up are counted together.
    static constexpr unsigned largest_size = 9216;

    uint64_t packets = 0;
    uint64_t original_bytes = 0;
    uint64_t captured_bytes = 0;
    uint64_t ipv4_tcp = 0; ///< by the outermost IP header; every fragment counts
    uint64_t ipv4_udp = 0;
    uint64_t ipv6 = 0;
    uint64_t not_ip = 0;       ///< by the EtherType behind any VLAN tags, SNAP, PPPoE and MPLS
    uint64_t lengths_lost = 0; ///< header-only records that claim to be whole
    UnreadableRecords unreadable;
    std::vector<uint64_t> by_size = std::vector<uint64_t>(largest_size + 1); ///< original lengths
    Timeline timeline;

    /// Traffic along the timeline. The bins widen as it grows, so that there are at most 512.
    std::vector<Traffic> by_time;
    uint64_t bin_ns = 1000;

    void add(const Record &record);

    /// Returns the time from the earliest timestamp to the latest.
    uint64_t duration_ns() const { return packets ? _latest_ns - _earliest_ns : 0; }

    /// Returns the most packets, and the most bytes, in any one second of the timeline.
    Traffic peak_second() const { return _peak; }

    /// Returns whether every frame bears the label of synthesise().
    bool synthetic() const { return packets > 0 && _labelled == packets; }

    /// Returns the packets of each IP flow, each direction apart, largest first.
    std::vector<uint64_t> flow_sizes() const;

private:
    void add_in_time(const Record &record);

    uint64_t _labelled = 0;
    uint64_t _earliest_ns = UINT64_MAX;
    uint64_t _latest_ns = 0;
    uint64_t _second = 0;
    Traffic _in_second;
    Traffic _peak;
    FlowIdentifier _flow_ids;
    std::unordered_map<uint64_t, uint64_t> _flows;
};

} // namespace nearslice
