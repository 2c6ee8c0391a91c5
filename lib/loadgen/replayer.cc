#include "loadgen/replayer.hh"

#include "net/checksum.hh"
#include "trace/flows.hh"

namespace nearslice {

void shift_flow_port(uint8_t *frame, unsigned bytes, uint64_t pass) {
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

Replayer::Replayer(ReplayTrace &trace, unsigned shard)
    : _trace(trace), _plan(trace.plan()), _shard(shard),
      _paced(_plan.rate.unit != Rate::Unit::flat_out), _phase_end_ns(_plan.warm_up_ns),
      _pacer(_plan, trace.totals()) {
    _counts.rate = _plan.rate;
}

/// Past its end, a replay has a short while to catch up, however long it has been stalled.
bool Replayer::time_has_run_out() {
    constexpr uint64_t grace_ns = 100'000'000;
    _give_up_ns = std::min(_give_up_ns, _polled_ns + grace_ns);
    if (_polled_ns < _give_up_ns)
        return false;
    _counts.cut_off = true;
    _counts.last_sent_ns = _polled_ns;
    _counts.max_lag_ns = std::max(_counts.max_lag_ns, _polled_ns - _due_ns);
    finish();
    return true;
}

/// Moves on to the next block that has frames of this shard. Returns false if there is none yet.
bool Replayer::enter_block() {
    while (_frame == _block_end) {
        if (_ending_pass_length) {
            _pass_position += std::exchange(_ending_pass_length, 0);
            if (_pass++ == 0)
                _pass_frames = _counts.sent;
        }
        const Block *block = _trace.block(_shard, _next_block);
        if ((_pass > 0 && _pass_frames == 0) || (!block && _trace.lacks(_next_block)))
            finish();
        if (!block || _done)
            return false;
        ++_next_block;
        _frame = block->begin(_shard);
        _block_end = block->end(_shard);
        _block_position = _pass_position + block->position;
        _ending_pass_length = block->pass_length;
        _due_ns = _pacer.due_ns(_block_position); // at the earliest, while no frame is known
    }
    _due_ns = _pacer.due_ns(_block_position + _frame->position);
    return true;
}

void Replayer::end_warm_up() {
    _warming_up = false;
    _warm_up_frames = _counts.sent;
    _phase_end_ns = _plan.duration_ns ? _plan.warm_up_ns + _plan.duration_ns : UINT64_MAX;
}

void Replayer::finish() {
    _done = true;
    _trace.release(_shard);
}

ReplayCounts Replayer::counts() const {
    ReplayCounts counts = _counts;
    counts.own_requested_pps = counts.per_second(counts.last_due_ns);
    return counts;
}

} // namespace nearslice
