#include "loadgen/block_loader.hh"

#include "base/error.hh"
#include "loadgen/stamp.hh"
#include "trace/repair.hh"
#include "trace/synth.hh"

namespace nearslice {
namespace {

/// Lengthens the payload with zeros until it holds a stamp. Checksums stay as right or as wrong as
/// they were. A fragment cannot grow.
bool grow(uint8_t *frame, PayloadSpan &payload) {
    auto *ip = reinterpret_cast<Ipv4Header *>(frame + payload.ip_at);
    const unsigned end = payload.start + sizeof(Stamp);
    if (ip->is_fragment() || end > max_frame_bytes)
        return false;
    std::fill(frame + payload.end, frame + end, 0);
    payload.end = end;
    const uint16_t total = net16(end - payload.ip_at);
    const uint64_t longer = change(ip->total_length, total);
    ip->checksum = updated(ip->checksum, longer);
    ip->total_length = total;

    uint8_t *transport = ip->payload();
    if (ip->is_tcp()) {
        update_transport_checksum(transport + tcp_checksum_at, fold(longer), false);
    } else { // the length is in the pseudo-header too
        const uint16_t length = net16(ip->total_bytes() - ip->header_bytes());
        const uint64_t twice = 2 * change(load<uint16_t>(transport + udp_length_at), length);
        update_transport_checksum(transport + udp_checksum_at, fold(twice), true);
        store(transport + udp_length_at, length);
    }
    return true;
}

} // namespace

BlockLoader::BlockLoader(const std::string &path, const ReplayPlan &plan)
    : _rate(plan.rate), _keep_checksums(plan.normaliser.keep_checksums),
      _repeats(plan.loops != 1 || plan.warm_up_ns), _frames(path, plan.normaliser),
      _more(_frames.next(_next)), _staged(plan.shards) {
    if (!_more) {
        const std::vector<std::string> causes = _frames.warnings();
        throw InputError(causes.empty() ? "trace " + file().name() + " has no packets" : causes[0],
                         "; that leaves nothing to replay, so give another trace");
    }
}

/// Returns the position of the frame after those staged, given its time.
uint64_t BlockLoader::position(uint64_t time_ns) const {
    if (_rate.unit == Rate::Unit::times_capture)
        return time_ns;
    if (!_rate.in_bits() || _rate.poisson)
        return _totals.frames;
    return _rate.unit == Rate::Unit::bits_per_second ? _totals.bytes : _totals.wire_bytes;
}

void BlockLoader::fill(Block &block) {
    constexpr size_t room = Block::bytes - sizeof(StoredFrame) - max_frame_bytes - line_bytes;
    if (_damage)
        std::rethrow_exception(_damage);
    block.position = position(_next.time_ns);
    try {
        for (size_t used = 0; _more && used <= room; _more = _frames.next(_next)) {
            const uint64_t offset = position(_next.time_ns) - block.position;
            if (offset >> StoredFrame::position_bits)
                break;
            used += stage(offset);
        }
    } catch (const InputError &) {
        _damage = std::current_exception();
    }

    block.starts = {0};
    for (std::vector<uint8_t> &shard : _staged) {
        std::copy(shard.begin(), shard.end(), block.memory.as<uint8_t>() + block.starts.back());
        block.starts.push_back(block.starts.back() + shard.size());
        shard.clear();
    }
    if (!_more) { // the next pass starts one mean gap after the last frame
        const uint64_t span_ns = _frames.timeline().elapsed_ns();
        const uint64_t gap_ns = span_ns / std::max<uint64_t>(_totals.frames - 1, 1);
        _totals.pass_length = position(span_ns + std::max<uint64_t>(gap_ns, 1));
    }
    block.pass_length = _totals.pass_length;
}

/// Returns the memory that the frame takes.
size_t BlockLoader::stage(uint64_t position) {
    uint8_t *frame = _next.data;
    unsigned bytes = _next.bytes;
    std::optional<PayloadSpan> payload = find_payload(frame, bytes);
    if (payload && !payload->holds_stamp() && grow(frame, *payload)) {
        bytes = std::max(bytes, payload->end);
        if (!_keep_checksums) // for a UDP length that disagreed with the IP length
            repair_checksums(frame, bytes);
        ++_totals.grown;
    }
    const unsigned stamp_at = payload && payload->holds_stamp() ? payload->stamp_at() : 0;

    const unsigned stored = length_before_zeros(frame, _next.captured, bytes);
    const StoredFrame header = {
        position, stamp_at ? fold(sum_words(frame + stamp_at, sizeof(Stamp))) : uint16_t{0},
        static_cast<uint16_t>(stored), static_cast<uint16_t>(bytes),
        static_cast<uint16_t>(stamp_at)};
    std::vector<uint8_t> &shard = _staged[_flow_ids.part(frame, bytes, _staged.size())];
    shard.insert(shard.end(), reinterpret_cast<const uint8_t *>(&header), header.data());
    shard.insert(shard.end(), frame, frame + stored);

    constexpr unsigned fcs_preamble_and_gap = 4 + 8 + 12;
    ++_totals.frames;
    _totals.bytes += bytes;
    _totals.wire_bytes += std::max(bytes, min_frame_bytes) + fcs_preamble_and_gap;
    _totals.unstampable += stamp_at == 0;
    _totals.synthetic += is_synthetic(frame);
    _totals.max_bytes = std::max(_totals.max_bytes, bytes);
    return sizeof header + stored;
}

TraceTotals BlockLoader::totals() const {
    TraceTotals totals = _totals;
    totals.counts = _frames.counts();
    totals.warnings = _frames.warnings();
    if (_rate.unit == Rate::Unit::times_capture && _totals.pass_length == 1 && _repeats)
        totals.warnings.push_back("trace " + file().name() +
                                  " spans no time, so its own timing is "
                                  "flat out: give a rate like 200kpps");
    return totals;
}

Json summary(const TraceTotals &totals) {
    Json fields = {{"frames", totals.frames},
                   {"bytes", totals.bytes},
                   {"synthetic", totals.synthetic == totals.frames},
                   {"grown", totals.grown},
                   {"unstampable", totals.unstampable}};
    fields.update(summary(totals.counts));
    fields.set("warnings", totals.warnings);
    return fields;
}

} // namespace nearslice
