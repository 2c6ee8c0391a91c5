#include "loadgen/connections.hh"

#include "base/error.hh"
#include "flow/flow_state.hh"

namespace nearslice {

Role Connections::role_of(const uint8_t *frame, const FlowHeaders &headers) {
    const Endpoints ends = headers.endpoints(frame);
    const uint64_t hosts =
        Endpoints{{ends.source.address}, {ends.destination.address}, 0, ends.is_ipv4}.hash();
    const uint64_t datagram =
        headers.transport.fragment ? hosts + 1 + headers.identification(frame) : hosts;
    if (headers.kind == FlowHeaders::later_fragment) {
        for (const uint64_t key : {datagram, hosts})
            if (recent(key).key == key)
                return recent(key).role;
        return {};
    }

    if (count() >> Role::connection_bits)
        throw InputError("the trace has over a billion connections: replay a part of it");
    const uint8_t flags = headers.tcp_flags(frame);
    const auto [entry, is_new] = _by_hash.try_emplace(ends.hash_of_both_ways());
    Connection &connection = entry->second;
    if (is_new)
        connection = {static_cast<uint32_t>(count() - 1),
                      is_from_client(ends, headers.kind, flags) == ends.ascends()};
    Role role = {ends.ascends() == connection.requests_ascend ? Role::request : Role::reply,
                 connection.number};
    for (const uint64_t key : {datagram, hosts})
        recent(key) = {key, role};
    if (role.kind == Role::request && is_opening_syn(flags))
        role.kind = Role::syn;
    return role;
}

bool Connections::is_from_client(const Endpoints &ends, FlowHeaders::Kind kind,
                                 uint8_t tcp_flags) const {
    constexpr uint16_t first_user_port = 1024;
    const bool from_inside = _inside.holds(ends.source.address, ends.is_ipv4);
    if (from_inside != _inside.holds(ends.destination.address, ends.is_ipv4))
        return from_inside;
    if (kind == FlowHeaders::echo_request || kind == FlowHeaders::echo_reply)
        return kind == FlowHeaders::echo_request;
    if (tcp_flags & tcp_syn)
        return !(tcp_flags & tcp_ack);
    return net16(ends.source.port) >= first_user_port ||
           net16(ends.destination.port) < first_user_port;
}

} // namespace nearslice
