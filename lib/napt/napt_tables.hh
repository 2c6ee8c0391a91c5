// The tables of one core of a NAPT.
//
// A mapping ties an inside endpoint to a public one, whoever the peer is. A session is its traffic
// with one peer, and has the state and the timer. A mapping lasts as long as any of its sessions.
#pragma once

#include "flow/fast_path.hh"
#include "flow/flow_table.hh"
#include "flow/mailbox.hh"
#include "napt/napt_config.hh"
#include "napt/port_pool.hh"

namespace nearslice {

/// What a FusedEngine has found for a session's packets. Other cores read it, so it is one word.
struct alignas(8) Note {
    uint32_t versions_and_backend; ///< 0 if there is no note
    ChecksumChange change;         ///< of the whole chain
};

/// All that an outbound packet needs, in half a line.
struct alignas(32) Session {
    /// With this bit in `last_seen`, every packet needs more than a rewrite.
    static constexpr uint32_t unstable = 1U << 31;

    FlowKey key;        ///< as the inside host sends it
    Note note;          ///< it lasts until the next update()
    uint32_t last_seen; ///< seen(), and perhaps `unstable`
    uint16_t public_port;
    uint8_t address_index; ///< among the public addresses
    FlowState state : 7;
    bool hairpins : 1;

    Verdict verdict() const { return hairpins ? Verdict::hairpin : Verdict::pass; }

    /// Returns the second of the last packet that kept it alive.
    uint32_t seen() const { return last_seen & ~unstable; }

    /// Returns whether a packet with these SYN, FIN and RST flags changes the session. Most do not,
    /// and leave its cache line clean.
    bool needs_update(uint8_t state_flags, uint32_t now) const {
        return state_flags | (last_seen ^ now);
    }

    void update(uint8_t tcp_flags, bool outbound, uint32_t now) {
        state = next_state(state, tcp_flags, outbound);
        last_seen = now | (is_stable(state) && !hairpins ? 0 : unstable);
        note = {};
    }
};
static_assert(sizeof(Session) == 32);

/// A mapping, as inbound packets find it.
struct ReverseMapping {
    Endpoint key;
    uint64_t inside_bits : 63;
    uint64_t forwarded : 1;

    Endpoint inside() const { return {inside_bits}; }
};

class alignas(line_bytes) NaptTables {
public:
    /// `config` and `ports` must outlive the tables.
    NaptTables(const NaptConfig &config, const Ownership &ownership, PortPool &ports, unsigned core,
               const TableLocation &location);

    const FlowTable<Session> &sessions() const { return _sessions; }
    const FlowTable<ReverseMapping> &reverse_mappings() const { return _reverse_mappings; }

    /// Other cores tell this one here of the requests that they have translated for it.
    Mailbox<FlowKey> &mailbox() { return _mailbox; }

    /// Updates the sessions that the mailbox names, and calls `updated(session)` for each.
    template <typename Updated>
    void read_mailbox(Updated updated) {
        _mailbox.read([&](const Mailbox<FlowKey>::Message &message) {
            if (Session *session = _sessions.find(message.flow_key)) {
                session->update(message.tcp_flags, true, std::max(session->seen(), message.second));
                updated(*session);
            }
        });
    }
    void read_mailbox() {
        read_mailbox([](Session &) {});
    }

    Endpoint outside_of(const Session &session) const {
        return Endpoint::of(_config.addresses[session.address_index], session.public_port,
                            session.key.protocol());
    }

    /// Starts to fetch what open() will need.
    void prefetch_new_flows(const FlowKey &key) const { _mappings.prefetcher()(key.source()); }

    /// Opens a session for a new key. Returns null, and sets `refusal`, if there can be no such
    /// session.
    Session *open(const FlowKey &key, uint8_t tcp_flags, uint32_t now, Verdict &refusal);

    /// Takes over a session of another NAPT's, if it can keep its public endpoint, `outside`. It
    /// adds the endpoint of a new mapping to `taken`, for PortPool::withdraw().
    bool adopt(const Session &old, Endpoint outside,
               std::vector<std::pair<Endpoint, unsigned>> &taken);

    /// Returns the public endpoint of a mapping, if there is one.
    std::optional<Endpoint> outside_of(Endpoint inside) const;

    /// Returns the verdict of a translated packet: hairpin if `destination` is one of our own, and
    /// otherwise pass.
    Verdict outbound_verdict(uint32_t destination) const;

    /// Returns whether the filter lets `peer` send to a mapping. Any thread may call it.
    bool passes_filter(const ReverseMapping &reverse, Endpoint peer) const;

    bool expire(uint64_t now_ms);

    size_t bytes() const;

private:
    struct Mapping {
        Endpoint key;
        PortPool::Lease lease;
        uint32_t users; ///< sessions, and one more for a forward
    };

    /// Counts a mapping's sessions with one address, for address-dependent filtering.
    struct FilterEntry {
        FlowKey key;
        uint32_t sessions;
    };

    static FlowKey filter_key(Endpoint inside, Endpoint peer) {
        return FlowKey::of(inside, Endpoint::of(peer.address(), 0, peer.protocol()));
    }

    Endpoint outside_of(const Mapping &mapping) const;
    Session *try_to_open(const FlowKey &key, uint8_t tcp_flags, uint32_t now, Verdict &refusal);
    Session *add_session(const FlowKey &key, Mapping &mapping, FlowState state, uint32_t seen);
    Mapping *map(Endpoint inside, PortPool::Lease lease, bool forwarded);
    bool reclaim(const Session &session, uint32_t now);

    const NaptConfig &_config;
    std::vector<uint32_t> _sorted_addresses;
    FlowTable<Session> _sessions;
    FlowTable<Mapping> _mappings;
    FlowTable<ReverseMapping> _reverse_mappings;
    FlowTable<FilterEntry> _filter_entries;
    PortPool &_ports;
    unsigned _core;
    Mailbox<FlowKey> _mailbox;
};

} // namespace nearslice
