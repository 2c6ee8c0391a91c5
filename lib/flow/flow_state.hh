// The states of a flow, and how long an idle flow is kept in each.
#pragma once

#include "net/headers.hh"

#include <algorithm>
#include <array>

namespace nearslice {

enum class FlowState : uint8_t {
    udp,
    icmp,
    established,
    fin_out, ///< the side that we call inside or client has finished sending
    fin_in,
    closed,
    // Any packet may end these two.
    opening,
    reset,
};

inline const char *state_name(FlowState state) {
    constexpr std::array names = {"-",      "-",      "established", "fin_out",
                                  "fin_in", "closed", "opening",     "reset"};
    return names[static_cast<size_t>(state)];
}

/// Returns whether a packet without SYN, FIN or RST leaves the state as it is.
inline bool is_stable(FlowState state) {
    return state < FlowState::opening;
}

inline bool is_opening_syn(uint8_t tcp_flags) {
    return (tcp_flags & (tcp_syn | tcp_ack | tcp_rst)) == tcp_syn;
}

/// Returns the state before a flow's first packet has had its effect. A connection that we join
/// late is established.
inline FlowState first_state(uint8_t protocol, uint8_t tcp_flags) {
    if (protocol != protocol_tcp)
        return protocol == protocol_udp ? FlowState::udp : FlowState::icmp;
    return tcp_flags & tcp_syn ? FlowState::opening : FlowState::established;
}

/// Follows the state machine of RFC 7857, section 2. An ACK from either side ends `opening`, so it
/// also serves where only one direction is seen. Our own side's SYN-ACK does not: its peer may be
/// made up.
inline FlowState next_state(FlowState state, uint8_t tcp_flags, bool outbound) {
    if (state == FlowState::udp || state == FlowState::icmp)
        return state;
    if (tcp_flags & tcp_rst)
        return state == FlowState::closed ? state : FlowState::reset;
    if (is_opening_syn(tcp_flags) || (outbound && tcp_flags & tcp_syn))
        return state == FlowState::closed || state == FlowState::reset ? FlowState::opening : state;
    if (!is_stable(state))
        state = FlowState::established;
    if (!(tcp_flags & tcp_fin))
        return state;
    const FlowState finished = outbound ? FlowState::fin_out : FlowState::fin_in;
    return state == FlowState::established || state == finished ? finished : FlowState::closed;
}

/// How many seconds an idle flow is kept.
struct Timeouts {
    uint32_t tcp = 7440;        ///< RFC 5382, REQ-5
    uint32_t tcp_opening = 240; ///< the same, and RFC 7857, section 2.1
    uint32_t tcp_closing = 240;
    uint32_t udp = 300; ///< RFC 4787, REQ-5
    uint32_t icmp = 60; ///< RFC 5508, REQ-2

    /// Returns whether a flow that was last used in second `seen` has been idle for too long at
    /// `now`.
    bool expired(FlowState state, uint32_t seen, uint32_t now) const {
        const std::array by_state = {udp, icmp,        tcp,         tcp,
                                     tcp, tcp_closing, tcp_opening, tcp_closing};
        return now > seen + by_state[static_cast<size_t>(state)];
    }

    /// Returns how often every flow is looked at, and so how much longer than its timeout one may
    /// last.
    uint32_t sweep_period_ms() const {
        const uint64_t shortest = std::min({tcp, tcp_opening, tcp_closing, udp, icmp});
        return std::clamp<uint64_t>(shortest * 1000 / 8, 250, 10'000);
    }
};

} // namespace nearslice
