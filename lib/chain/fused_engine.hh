// Router, TTL, NAPT and balancer in one step, for the requests of known flows over IPv4.
//
// It has no table of its own. A flow's first request in each second asks all three engines, and
// leaves a note of their answers in the NAPT's session. Later ones need only that session. A note
// holds the versions of the routes and of the backends, so a change of either voids it at once.
//
// A request of another core's flow is not handed over. It is translated from that core's tables,
// which learn of it through their mailboxes, and that core then leaves the note.
#pragma once

#include "balancer/version_balancer.hh"
#include "flow/handover.hh"
#include "napt/napt.hh"
#include "router/route_table.hh"

namespace nearslice {

class FusedEngine {
public:
    /// The engines must outlive it, and have the same cores. `handover` is the NAPT's, which one
    /// core does without. Only routes to output 0 are followed.
    FusedEngine(const RouteTable &routes, Napt &napt, Balancer &balancer,
                const Handover *handover = nullptr);

    /// Forwards the requests that it can, and returns the others. Those are untouched, and the host
    /// takes them through the engines next. It then calls note_handovers().
    Positions forward(unsigned core, Burst &burst, uint64_t now_ms);

    /// Keeps later packets from overtaking those that have just been handed over.
    void note_handovers(unsigned core);

private:
    struct Moment;

    /// Whether one core's last handover of some of another's flows may still be on its way.
    struct Ticket {
        enum State : uint8_t { served, issued, awaited };

        State state = served;
        uint32_t number = 0; ///< the Handover's, once it is issued

        bool is_served(const Handover &handover, unsigned owner) {
            if (state == issued && handover.has_served(owner, number))
                state = served;
            return state == served;
        }
    };

    struct alignas(line_bytes) Core {
        std::vector<Ticket> tickets; ///< by owner, and then by a flow's hash
        std::vector<Ticket> unkeyed; ///< by owner, for packets whose flows it could not tell
        std::vector<std::pair<unsigned, Ticket *>> awaited; ///< with their owners
    };

    using Sessions = Burst::Column<Session *>;

    void leave_note(const Moment &moment, Session &session);
    Positions forward_by_owner(const Moment &moment, Burst &burst);
    Positions forward_own(const Moment &moment, Burst &burst);
    bool must_hand_over_all(unsigned owner, Core &core, const Burst &burst,
                            const Burst::Column<FlowKey> &keys);
    Positions forward_for(unsigned owner, const Moment &moment, Burst &burst);
    Positions ask_the_engines(unsigned owner, const Moment &moment, Burst &burst,
                              const Sessions &sessions, Positions known);

    const RouteTable &_routes;
    Napt &_napt;
    VersionBalancer<Ipv4> &_balancer;
    const Handover *_handover;
    std::vector<Core> _cores;
};

} // namespace nearslice
