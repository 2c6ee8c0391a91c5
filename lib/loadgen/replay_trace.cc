#include "loadgen/replay_trace.hh"

#include "base/error.hh"
#include "loadgen/stamp.hh"
#include "trace/link_layer.hh"
#include "trace/repair.hh"
#include "trace/segment.hh"

#include <array>

namespace nearslice {
namespace {

/// Segmentation offload leaves the IP length zero in the sender's own capture.
void fill_in_ip_length(uint8_t *frame, unsigned bytes) {
    const EtherPayload ether = ether_payload(frame, bytes);
    auto *ip = reinterpret_cast<Ipv4Header *>(frame + ether.offset);
    if (ether.type == ethertype_ipv4 && bytes >= ether.offset + sizeof(Ipv4Header) &&
        ip->total_length == 0 && ip->is_tcp())
        ip->total_length = net16(bytes - ether.offset);
}

/// Lengthens the payload with zeros until it holds a stamp. A fragment cannot grow.
bool grow(uint8_t *frame, PayloadSpan &payload) {
    auto *ip = reinterpret_cast<Ipv4Header *>(frame + payload.ip_at);
    const unsigned end = payload.start + sizeof(Stamp);
    if (ip->is_fragment() || end > ReplayTrace::longest_frame_bytes)
        return false;
    std::fill(frame + payload.end, frame + end, 0);
    payload.end = end;
    ip->total_length = net16(end - payload.ip_at);
    if (!ip->is_tcp())
        store(ip->payload() + udp_length_at, net16(ip->total_bytes() - ip->header_bytes()));
    return true;
}

} // namespace

ReplayTrace::ReplayTrace(const std::string &path) : _path(path) {
    CaptureReader reader(path);
    std::optional<uint64_t> previous_ns;
    uint64_t time_ns = 0;
    for (Record record{}; reader.next(record); previous_ns = record.time_ns) {
        if (!_frames.empty() && record.time_ns > *previous_ns)
            time_ns += std::min(record.time_ns - *previous_ns, longest_gap_ns);
        add(record, time_ns);
    }
    _counts.cut_short = reader.cut_short();
    if (_frames.empty()) {
        const std::vector<std::string> causes = warnings();
        throw InputError(causes.empty() ? "trace " + path + " has no packets" : causes.front(),
                         "; that leaves nothing to replay, so give another trace");
    }
}

void ReplayTrace::add(const Record &record, uint64_t time_ns) {
    constexpr unsigned longest_oversized = 262'144;
    constexpr unsigned mtu = 1500;
    std::array<uint8_t, longest_frame_bytes> buffer;
    const std::optional<FrameSize> size = to_ethernet(record, buffer.data(), buffer.size());
    if (!size || size->original > longest_oversized) {
        ++(size ? _counts.skipped_oversized : _counts.skipped_link_type);
        return;
    }
    const auto bytes = static_cast<unsigned>(size->original);
    if (bytes <= longest_frame_bytes) {
        mend(buffer.data(), size->captured, bytes);
        return store_frame(buffer.data(), size->captured, bytes, time_ns);
    }

    FrameBytes whole(bytes);
    mend(whole.data(), to_ethernet(record, whole.data(), bytes).value_or(*size).captured, bytes);
    bool cut = false;
    for (const FrameBytes &piece : segment(whole, mtu))
        if (piece.size() <= longest_frame_bytes) {
            std::copy(piece.begin(), piece.end(), buffer.begin());
            repair_checksums(buffer.data(), piece.size());
            store_frame(buffer.data(), 0, piece.size(), time_ns);
            cut = true;
        }
    ++(cut ? _counts.segmented : _counts.skipped_oversized);
}

void ReplayTrace::mend(uint8_t *frame, unsigned captured, unsigned bytes) {
    std::fill(frame + captured, frame + bytes, 0);
    fill_in_ip_length(frame, bytes);

    // A frame that was captured in part needs new checksums, but they were not wrong.
    const bool padded = captured < bytes;
    const bool wrong = repair_checksums(frame, bytes);
    _counts.padded += padded;
    _counts.checksums_repaired += wrong && !padded;
}

/// `frame` has room to grow. Zeros at its end, beyond `captured`, are not stored.
void ReplayTrace::store_frame(uint8_t *frame, unsigned captured, unsigned bytes, uint64_t time_ns) {
    std::optional<PayloadSpan> payload = find_payload(frame, bytes);
    if (payload && !payload->holds_stamp() && grow(frame, *payload)) {
        bytes = std::max(bytes, payload->end);
        repair_checksums(frame, bytes);
        ++_counts.grown;
    }
    const unsigned stamp_at = payload && payload->holds_stamp() ? payload->stamp_at() : 0;
    _counts.unstampable += stamp_at == 0;

    unsigned stored = bytes;
    while (stored > captured && frame[stored - 1] == 0)
        --stored;
    _frames.push_back({_data.size(), time_ns, static_cast<uint16_t>(stored),
                       static_cast<uint16_t>(bytes), static_cast<uint16_t>(stamp_at),
                       stamp_at ? fold(sum_words(frame + stamp_at, sizeof(Stamp))) : uint16_t{0}});
    _data.insert(_data.end(), frame, frame + stored);
    _total_bytes += bytes;
}

std::vector<std::string> ReplayTrace::warnings() const {
    std::vector<std::string> sentences;
    if (_counts.cut_short)
        sentences.push_back(concat("trace ", _path, " is cut short, and only its ", _frames.size(),
                                   " whole packets can be replayed"));
    if (_counts.skipped_oversized)
        sentences.push_back(concat("trace ", _path, " has ", _counts.skipped_oversized,
                                   " frames over ", longest_frame_bytes,
                                   " bytes that cannot be segmented, which are skipped"));
    if (_counts.skipped_link_type)
        sentences.push_back(concat("trace ", _path, " has ", _counts.skipped_link_type,
                                   " records with no whole Ethernet, raw IP, SLL or loopback "
                                   "header, which are skipped"));
    return sentences;
}

} // namespace nearslice
