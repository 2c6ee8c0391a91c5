// One core's part of a two-way replay, in which the generator plays both clients and servers.
//
// Requests go out as they were captured. Each that comes back shows how the chain has translated
// its connection, and the replies are sent from that request's destination to its source.
//
// A reply that is due before the request that opened its connection has come back is held, and so
// are the connection's later packets, so that every connection keeps the capture's order. Other
// connections go on. When a reply has been held for the plan's longest hold, it is skipped, and so
// are those after it until some request of the connection does come back. A reply with no request
// before it gets one that is made up.
#pragma once

#include "loadgen/returns.hh"
#include "loadgen/timetable.hh"

#include <deque>
#include <list>
#include <queue>

namespace nearslice {

class Dialogue {
public:
    static constexpr unsigned max_burst = 32;

    /// With this many packets held, a paced replay gives up the reply that has waited longest.
    static constexpr size_t max_held = 1 << 18;

    /// With this many packets held, a replay that is flat out waits for the chain.
    static constexpr size_t max_held_flat_out = 1 << 12;

    /// `timetable` must outlive the dialogue.
    Dialogue(const ReplayTrace &trace, unsigned shard, Timetable &timetable);

    /// As for Replayer.
    template <typename BufferFor>
    unsigned write(uint64_t now_ns, unsigned max_count, BufferFor &buffer_for) {
        const unsigned count = compose(now_ns, max_count);
        for (unsigned i = 0; i < count; ++i)
            _burst[i].move_to(buffer_for(_burst[i].bytes));
        return count;
    }
    void stamp(uint64_t now_ns, uint64_t paused_ns);

    bool holds_packets() const { return _held_count > 0; }
    Returns &returns() { return _returns; }
    ReplayCounts counts() const;

private:
    /// A frame of the trace whose turn has come.
    struct Turn : DueFrame {
        bool warm_up;
        uint64_t taken_ns;    ///< on the replay's clock
        uint64_t deadline_ns; ///< on `_polling_ns`
    };

    struct Held {
        Turn turn;
        std::vector<uint8_t> copy; ///< of the stored frame, if the trace streams
    };

    struct Flow {
        enum State : uint8_t { unopened, awaited, unanswered, learned };

        std::list<Held> held;
        uint64_t fresh_pass = 0;
        uint32_t opening = 0; ///< counts them; only requests since the latest teach
        Endpoints reply_ends;
        State state = unopened;
    };

    /// Names a flow as it is between two openings.
    struct Ticket {
        Flow *flow = nullptr;
        uint32_t opening = 0;
        uint32_t sent_ns = 0; ///< the low bits of its request's stamp

        bool is_current() const { return flow && flow->opening == opening; }
    };

    struct Wait {
        uint64_t deadline_ns;
        Ticket ticket;

        bool operator>(const Wait &other) const { return deadline_ns > other.deadline_ns; }
    };

    struct Outgoing {
        uint8_t *data;
        uint16_t bytes;
        uint16_t stamp_at;
        uint16_t replaced_sum;
        Leg leg;
        bool warm_up;
        uint64_t due_ns;
        Ticket ticket; ///< of a request

        void move_to(uint8_t *buffer) {
            std::memcpy(buffer, data, bytes);
            data = buffer;
        }
    };

    unsigned compose(uint64_t now_ns, unsigned max_count);
    void learn(const Returns::Request &request);
    void end_waits();
    void release(unsigned max_count);
    void admit(const Turn &turn);
    bool try_to_send(const Turn &turn, Flow &flow);
    bool open_for(const Turn &reply, Flow &flow);
    void hold(const Turn &turn, Flow &flow);
    Outgoing &stage(const Turn &turn, Leg leg);
    uint8_t *free_space();
    Flow &flow_of(const Turn &turn);
    Ticket &ticket_of(const Stamp &stamp);

    Timetable &_timetable;
    const unsigned _shards;
    const bool _streams;
    const uint64_t _max_hold_ns;
    Returns _returns;

    /// Fresh flows of a short trace overlap those of its earlier passes, so each connection has
    /// this many flows, which the passes take in turn.
    const uint64_t _generations;
    std::deque<Flow> _flows;
    std::vector<Ticket> _tickets; ///< by sequence number: the timed requests', then the warm-up's

    std::priority_queue<Wait, std::vector<Wait>, std::greater<>> _waits;
    std::deque<Flow *> _ready; ///< their held packets may go
    std::list<Held> _spare;
    size_t _held_count = 0;
    uint64_t _now_ns = 0;
    uint64_t _polling_ns = 0; ///< the time that has passed, less this core's own stalls

    std::vector<uint8_t> _staged = std::vector<uint8_t>((max_burst + 1) * max_frame_bytes);
    std::array<Outgoing, max_burst> _burst{};
    unsigned _burst_size = 0;
    bool _took_frames = false; ///< from the timetable, for this burst

    uint32_t _warm_up_sequence = 0;
    ReplayCounts _sent;
    TwoWayCounts _counts;
};

} // namespace nearslice
