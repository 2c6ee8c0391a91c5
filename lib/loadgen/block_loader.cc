#include "loadgen/block_loader.hh"

#include "base/error.hh"
#include "loadgen/stamp.hh"
#include "trace/repair.hh"
#include "trace/synth.hh"

namespace nearslice {

Measure spacing_for(const Rate &rate) {
    if (rate.unit == Rate::Unit::times_capture)
        return Measure::capture_ns;
    if (!rate.in_bits() || rate.poisson)
        return Measure::packets;
    return rate.unit == Rate::Unit::bits_per_second ? Measure::bytes : Measure::wire_bytes;
}

void Block::drop_stored_bytes(unsigned shard, unsigned least_bytes) {
    uint32_t kept_end = spans[shard].first;
    for (uint32_t at = kept_end; at != spans[shard].second;) {
        StoredFrame *frame = frame_at(at);
        at += sizeof *frame + frame->stored_bytes;
        if (frame->stored_bytes >= least_bytes)
            frame->stored_bytes = 0;
        const size_t kept = sizeof *frame + frame->stored_bytes;
        std::memmove(frame_at(kept_end), frame, kept);
        kept_end += kept;
    }
    spans[shard].second = kept_end;
}

BlockLoader::BlockLoader(const CaptureFiles &files, const ReplayPlan &plan, Purpose purpose)
    : _spacing(spacing_for(plan.rate)), _keep_checksums(plan.normaliser.keep_checksums),
      _repeats(plan.loops != 1 || plan.warm_up_ns), _frames(files, plan.normaliser),
      _more(_frames.next(_next)), _inside(plan.inside), _staged(plan.shards) {
    if (!plan.inside.empty() && !plan.two_way)
        throw InputError("inside networks name the clients of a two-way replay: make the replay "
                         "two-way, or leave them out");
    if (purpose == Purpose::survey)
        _census.emplace(plan.two_way);
    else if (plan.two_way)
        _connections.emplace(plan.inside);
    if (!_more) {
        const std::vector<std::string> causes = _frames.warnings();
        throw InputError(causes.empty() ? "trace " + name() + " has no packets" : causes[0],
                         "; that leaves nothing to replay, so give another trace");
    }
}

/// Returns the position of the frame after those staged, given its time.
uint64_t BlockLoader::position(uint64_t time_ns) const {
    if (_spacing == Measure::capture_ns)
        return time_ns;
    if (_spacing == Measure::packets)
        return _totals.frames;
    return _spacing == Measure::bytes ? _totals.bytes : _totals.wire_bytes;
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

    block.spans.clear();
    for (std::vector<uint8_t> &shard : _staged) {
        const uint32_t start = block.spans.empty() ? 0 : block.spans.back().second;
        std::copy(shard.begin(), shard.end(), block.memory.as<uint8_t>() + start);
        block.spans.emplace_back(start, start + shard.size());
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
    if (payload && !payload->holds_stamp() &&
        grow_to_hold_stamp(frame, *payload, max_frame_bytes)) {
        bytes = std::max(bytes, payload->end);
        if (!_keep_checksums) // for a UDP length that disagreed with the IP length
            repair_checksums(frame, bytes);
        ++_totals.grown;
    }
    const unsigned stamp_at = payload && payload->holds_stamp() ? payload->stamp_at() : 0;

    const unsigned stored = length_before_zeros(frame, _next.captured, bytes);
    const Role role = _connections || _census ? note_flow(frame, bytes) : Role{};
    const unsigned role_bytes = _connections ? sizeof role : 0;
    const StoredFrame header = {
        position, stamp_at ? fold(sum_words(frame + stamp_at, sizeof(Stamp))) : uint16_t{0},
        static_cast<uint16_t>(stored + role_bytes), static_cast<uint16_t>(bytes),
        static_cast<uint16_t>(stamp_at)};
    std::vector<uint8_t> &shard =
        _staged[role.kind == Role::none ? _flow_ids.part(frame, bytes, _staged.size())
                                        : role.connection % _staged.size()];
    shard.insert(shard.end(), reinterpret_cast<const uint8_t *>(&header), header.data());
    shard.insert(shard.end(), frame, frame + stored);
    if (_connections)
        std::copy_n(reinterpret_cast<const uint8_t *>(&role), role_bytes,
                    std::back_inserter(shard));

    constexpr unsigned fcs_preamble_and_gap = 4 + 8 + 12;
    ++_totals.frames;
    _totals.bytes += bytes;
    _totals.wire_bytes += std::max(bytes, min_frame_bytes) + fcs_preamble_and_gap;
    _totals.unstampable += stamp_at == 0;
    _totals.synthetic += is_synthetic(frame);
    _totals.max_bytes = std::max(_totals.max_bytes, bytes);
    return sizeof header + header.stored_bytes;
}

Role BlockLoader::note_flow(const uint8_t *frame, unsigned bytes) {
    const std::optional<FlowHeaders> headers = FlowHeaders::find(frame, bytes);
    if (!headers)
        return {};
    const Endpoints ends = headers->endpoints(frame);
    _inside_seen = _inside_seen || _inside.holds(ends.source.address, ends.is_ipv4) ||
                   _inside.holds(ends.destination.address, ends.is_ipv4);
    if (_census && headers->kind != FlowHeaders::later_fragment)
        _census->add(ends);
    return _connections ? _connections->role_of(frame, *headers) : Role{};
}

TraceTotals BlockLoader::totals() const {
    TraceTotals totals = _totals;
    totals.counts = _frames.counts();
    totals.warnings = _frames.warnings();
    totals.connections = _connections ? _connections->count() : 0;
    if (_census)
        totals.flows = _census->counts();
    if (!_inside.empty() && !_inside_seen && !_more)
        totals.warnings.push_back("trace " + name() +
                                  " has no address in the inside networks, so whoever opens a "
                                  "flow is its client: check the prefixes");
    if (_spacing == Measure::capture_ns && _totals.pass_length == 1 && _repeats)
        totals.warnings.push_back("trace " + name() +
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
