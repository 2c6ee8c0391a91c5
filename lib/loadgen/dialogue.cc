#include "loadgen/dialogue.hh"

namespace nearslice {
namespace {

uint64_t generations_for(const ReplayTrace &trace) {
    constexpr uint64_t frames_in_flight = 1 << 16;
    return 1 + (trace.plan().fresh_flows ? frames_in_flight / trace.totals().frames : 0);
}

void unpack(const DueFrame &frame, uint8_t *buffer) {
    const StoredFrame &stored = *frame.stored;
    std::fill(std::copy_n(stored.data(), stored.bytes_before_role(), buffer), buffer + stored.bytes,
              0);
    if (frame.fresh_pass)
        shift_flow_port(buffer, stored.bytes, frame.fresh_pass);
}

} // namespace

Dialogue::Dialogue(const ReplayTrace &trace, unsigned shard, Timetable &timetable)
    : _timetable(timetable), _shards(trace.plan().shards), _streams(trace.streams()),
      _max_hold_ns(trace.plan().max_hold_ns), _returns(trace.plan().first_stream + shard),
      _generations(generations_for(trace)),
      _flows((trace.totals().connections / _shards + 1) * _generations),
      _tickets(2 * Returns::capacity) {}

/// Stages the next burst: first the packets that have been held, and then those that are due.
unsigned Dialogue::compose(uint64_t now_ns, unsigned max_count) {
    // While this core is stalled, a meter that shares it cannot see what has come back.
    constexpr uint64_t longest_step_ns = 1'000'000;
    _polling_ns += std::min(now_ns - std::exchange(_now_ns, now_ns), longest_step_ns);
    for (const Returns::Request &request : _returns.take())
        learn(request);
    end_waits();

    _burst_size = 0;
    _took_frames = false;
    release(max_count);
    const bool has_room = _held_count < (_timetable.paced() ? max_held : max_held_flat_out);
    if (has_room && (_burst_size == 0 || _burst_size < max_count))
        _took_frames = _timetable.take_due(now_ns, max_count - _burst_size, [&](DueFrame frame) {
            admit({frame, _timetable.warming_up(), now_ns, _polling_ns + _max_hold_ns});
        });
    if (_took_frames && _burst_size == 0) // all were held or skipped, so stamp() will not be called
        _timetable.note_departure(now_ns);
    return _burst_size;
}

void Dialogue::learn(const Returns::Request &request) {
    const Ticket &ticket = ticket_of(request.stamp);
    if (!ticket.is_current() || ticket.sent_ns != static_cast<uint32_t>(request.stamp.sent_ns()))
        return;
    Flow &flow = *ticket.flow;
    flow.reply_ends = request.ends.reversed();
    if (std::exchange(flow.state, Flow::learned) == Flow::awaited && !flow.held.empty())
        _ready.push_back(&flow);
}

/// Gives up the requests whose replies have waited long enough.
void Dialogue::end_waits() {
    for (; !_waits.empty(); _waits.pop()) {
        const auto &[deadline_ns, ticket] = _waits.top();
        if (!ticket.is_current() || ticket.flow->state != Flow::awaited)
            continue;
        const bool needs_room = _held_count >= max_held && _ready.empty();
        if (deadline_ns > _polling_ns && !needs_room)
            return;
        ticket.flow->state = Flow::unanswered;
        _ready.push_back(ticket.flow);
    }
}

void Dialogue::release(unsigned max_count) {
    while (!_ready.empty() && _burst_size < max_count) {
        Flow &flow = *_ready.front();
        if (flow.held.empty() || !try_to_send(flow.held.front().turn, flow)) {
            _ready.pop_front();
            continue;
        }
        _counts.longest_hold_ns =
            std::max(_counts.longest_hold_ns, _now_ns - flow.held.front().turn.taken_ns);
        _spare.splice(_spare.begin(), flow.held, flow.held.begin());
        --_held_count;
    }
}

void Dialogue::admit(const Turn &turn) {
    if (turn.stored->role().kind == Role::none)
        stage(turn, Leg::request);
    else if (Flow &flow = flow_of(turn); !flow.held.empty() || !try_to_send(turn, flow))
        hold(turn, flow);
}

/// Stages or skips the next packet of a flow, or returns false if it has to wait. Either way it
/// adds at most one frame to the burst.
bool Dialogue::try_to_send(const Turn &turn, Flow &flow) {
    const Role::Kind kind = turn.stored->role().kind;
    if (std::exchange(flow.fresh_pass, turn.fresh_pass) != turn.fresh_pass || kind == Role::syn) {
        flow.state = Flow::unopened;
        ++flow.opening;
    }
    if (kind != Role::reply) {
        if (flow.state == Flow::unopened && turn.stored->stamp_at)
            flow.state = Flow::awaited;
        stage(turn, Leg::request).ticket = {&flow, flow.opening};
        return true;
    }
    if (flow.state == Flow::awaited || (flow.state == Flow::unopened && open_for(turn, flow))) {
        _waits.push({turn.deadline_ns, {&flow, flow.opening}});
        return false;
    }

    if (flow.state == Flow::learned) {
        const Outgoing &reply = stage(turn, Leg::reply);
        const std::optional<FlowHeaders> headers = FlowHeaders::find(reply.data, reply.bytes);
        if (headers && headers->transport.over_ipv4 == flow.reply_ends.is_ipv4) {
            headers->set_endpoints(reply.data, flow.reply_ends);
            ++_counts.replies_sent;
            return true;
        }
        --_burst_size; // the chain has changed the version of IP, which we cannot
    }
    ++_counts.replies_skipped;
    return true;
}

/// Stages a request for a reply that has had none, and returns whether it could.
bool Dialogue::open_for(const Turn &reply, Flow &flow) {
    uint8_t *const request = free_space();
    uint8_t *const unpacked = request + max_frame_bytes;
    unpack(reply, unpacked);
    const std::optional<FlowHeaders> headers = FlowHeaders::find(unpacked, reply.stored->bytes);
    const uint16_t bytes =
        headers ? make_up_request(unpacked, *headers, sizeof(Stamp), request, max_frame_bytes) : 0;
    if (bytes == 0)
        return false;
    const uint16_t stamp_at = bytes - sizeof(Stamp);
    _burst[_burst_size++] = {request,      bytes, stamp_at,     0,
                             Leg::request, true,  reply.due_ns, {&flow, flow.opening}};
    flow.state = Flow::awaited;
    ++_counts.requests_made_up;
    return true;
}

void Dialogue::hold(const Turn &turn, Flow &flow) {
    if (_spare.empty())
        _spare.emplace_back();
    flow.held.splice(flow.held.end(), _spare, _spare.begin());
    Held &held = flow.held.back();
    held.turn = turn;
    if (_streams) {
        held.copy.assign(reinterpret_cast<const uint8_t *>(turn.stored),
                         reinterpret_cast<const uint8_t *>(turn.stored->next()));
        held.turn.stored = reinterpret_cast<const StoredFrame *>(held.copy.data());
    }
    ++_held_count;
    ++(turn.stored->role().kind == Role::reply ? _counts.replies_held : _counts.requests_held);
}

/// Adds a frame to the burst as it was captured, but for any fresh port.
Dialogue::Outgoing &Dialogue::stage(const Turn &turn, Leg leg) {
    const StoredFrame &stored = *turn.stored;
    uint8_t *const data = free_space();
    unpack(turn, data);
    const auto replaced_sum = static_cast<uint16_t>(stored.replaced_sum);
    return _burst[_burst_size++] = {data, stored.bytes, stored.stamp_at, replaced_sum,
                                    leg,  turn.warm_up, turn.due_ns,     {}};
}

/// Returns where the next frame of the burst goes. There is room for two.
uint8_t *Dialogue::free_space() {
    return _burst_size ? _burst[_burst_size - 1].data + _burst[_burst_size - 1].bytes
                       : _staged.data();
}

Dialogue::Flow &Dialogue::flow_of(const Turn &turn) {
    const uint64_t index =
        turn.stored->role().connection / _shards * _generations + turn.fresh_pass % _generations;
    if (index >= _flows.size()) // a trace that streams has more than its start showed
        _flows.resize(index + 1);
    return _flows[index];
}

Dialogue::Ticket &Dialogue::ticket_of(const Stamp &stamp) {
    static_assert(Returns::capacity <= 1U << Stamp::warm_up_sequence_bits);
    return _tickets[stamp.is_warm_up() * Returns::capacity + stamp.sequence() % Returns::capacity];
}

void Dialogue::stamp(uint64_t now_ns, uint64_t paused_ns) {
    if (_took_frames)
        _timetable.note_departure(now_ns);
    const uint64_t sent_ns = _timetable.since_start_ns(now_ns);
    const unsigned stream = _returns.stream();
    for (unsigned i = 0; i < _burst_size; ++i) {
        const Outgoing &frame = _burst[i];
        ++_sent.sent;
        _sent.bytes += frame.bytes;
        if (frame.stamp_at == 0) {
            ++_sent.untimed;
            continue;
        }
        const uint32_t sequence = frame.warm_up ? stream << Stamp::warm_up_sequence_bits |
                                                      _warm_up_sequence++ % Returns::capacity
                                                : _sent.timed++;
        const Stamp stamp = Stamp::make(
            frame.warm_up ? Stamp::warm_up_stream : stream, sequence, now_ns + paused_ns,
            _timetable.paced() ? sent_ns - frame.due_ns : 0, frame.replaced_sum, frame.leg);
        store(frame.data + frame.stamp_at, stamp);
        if (frame.leg == Leg::request)
            ticket_of(stamp) = {frame.ticket.flow, frame.ticket.opening,
                                static_cast<uint32_t>(stamp.sent_ns())};
    }
}

ReplayCounts Dialogue::counts() const {
    ReplayCounts counts = _timetable.counts();
    counts.sent = _sent.sent;
    counts.bytes = _sent.bytes;
    counts.timed = _sent.timed;
    counts.untimed = _sent.untimed;
    counts.two_way = _counts;
    return counts;
}

} // namespace nearslice
