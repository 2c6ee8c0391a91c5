// Sorts a capture's packets into connections, and tells each one's client from its server.
//
// The client is the end that is inside, if just one is. Otherwise it is the end that opens the
// flow: the sender of a SYN or an echo request, or the receiver of the answer to one. Where the
// capture has missed the opening, a lone port below 1024 is the server's, and failing that the
// client is whoever sends first. The first packet of a connection decides for all.
#pragma once

#include "loadgen/flow_headers.hh"
#include "loadgen/plan.hh"

#include <unordered_map>
#include <vector>

namespace nearslice {

/// A frame's part in a two-way replay.
struct Role {
    enum Kind : uint32_t {
        none, ///< it is of no connection, and is sent as it was captured
        request,
        syn, ///< a request after which the connection may be translated anew
        reply,
    };

    static constexpr unsigned connection_bits = 30;

    Kind kind : 2;
    uint32_t connection : connection_bits; ///< numbered from 0, in order of appearance
};
static_assert(sizeof(Role) == 4);

class Connections {
public:
    explicit Connections(Networks inside) : _inside(std::move(inside)) {}

    /// Takes the frames in the capture's order.
    Role role_of(const uint8_t *frame, const FlowHeaders &headers);

    uint64_t count() const { return _by_hash.size(); }

private:
    struct Connection {
        uint32_t number;
        bool requests_ascend;
    };

    /// A later fragment has no ports. It takes the role of its datagram's first fragment or, if it
    /// has overtaken that, of the last packet between the same hosts.
    struct Recent {
        uint64_t key;
        Role role;
    };

    bool is_from_client(const Endpoints &ends, FlowHeaders::Kind kind, uint8_t tcp_flags) const;
    Recent &recent(uint64_t key) { return _recent[key % _recent.size()]; }

    Networks _inside;
    std::unordered_map<uint64_t, Connection> _by_hash;
    std::vector<Recent> _recent = std::vector<Recent>(1 << 16);
};

} // namespace nearslice
