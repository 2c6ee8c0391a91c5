// The balancing of one version of IP, which has backends and flow tables of its own.
//
// A flow is given a backend at its first packet, and keeps it until the flow ends or the backend is
// removed. Each core keeps the flows that it saw first, and takes its own turns round the backends.
// For replies it keeps a second table, which the other cores search when their own has no answer.
//
// A TCP flow follows the NAPT's state machine, on packets from both sides. Only its own core
// changes a flow, so another core that sees a packet leaves the flags in that core's mailbox.
#pragma once

#include "balancer/balancer.hh"
#include "flow/flow_packet.hh"
#include "flow/ipv6_packet.hh"

namespace nearslice {

/// These two hold all that differs between the versions. Addresses are in network order.
struct Ipv4 {
    static constexpr bool is_ipv6 = false;
    using Address = uint32_t;
    using Key = FlowKey;
    using FastPath = FastPathPacket;
    using Packet = FlowPacket;

    static Address address_of(IpAddress address) { return net32(address.ipv4()); }
    static bool is_fragment(const Ipv4Header *ip) { return ip->is_fragment(); }
    static bool is_later_fragment(const Ipv4Header *ip) { return ip->is_later_fragment(); }
};

struct Ipv6 {
    static constexpr bool is_ipv6 = true;
    using Address = Ipv6Address;
    using Key = Ipv6FlowKey;
    using FastPath = Ipv6FastPathPacket;
    using Packet = Ipv6FlowPacket;

    static Address address_of(IpAddress address) { return address.ipv6(); }
    static bool is_fragment(const Ipv6Header *ip) { return checked_payload(ip).fragment; }
    static bool is_later_fragment(const Ipv6Header *ip) {
        return checked_payload(ip).later_fragment;
    }
};

/// Its functions do for one version what Balancer's do for both.
template <typename Version>
class VersionBalancer {
public:
    /// `config` must outlive it.
    VersionBalancer(const BalancerConfig &config, const std::vector<TableLocation> &locations);
    ~VersionBalancer();

    /// That of IPv4 leaves IPv6 packets alone, and sets Burst::met_ipv6. That of IPv6 must be given
    /// only IPv6 packets, each with its fixed header.
    void process(unsigned core, Direction direction, Burst &burst, Fragments &fragments,
                 uint32_t now);
    bool expire(unsigned core, uint64_t now_ms);
    size_t take_flows(VersionBalancer &old);

    /// Brings a core up to date with its mailbox and with changes of backends. The schedule that it
    /// returns is valid until the core's next call of any function but follow().
    const Schedule &catch_up(unsigned core);

    static constexpr uint16_t no_backend = UINT16_MAX;

    /// Takes requests without SYN that `core` translates itself, of flows that `owner` keeps, and
    /// returns the number of each one's backend. Those with `no_backend` need process().
    Burst::Column<uint16_t> follow(unsigned core, unsigned owner,
                                   const Burst::Column<typename Version::Key> &keys,
                                   const Burst::Column<uint8_t> &tcp_flags, unsigned count,
                                   uint32_t now);

    /// Returns whether a core's mailbox is too full for other cores to follow() its flows.
    bool is_crowded(unsigned core) const;

    /// Returns the backend of one of the core's flows, if a request without SYN, FIN or RST would
    /// change nothing else at `now`. Otherwise it returns `no_backend`.
    uint16_t settled_backend(unsigned core, const typename Version::Key &key, uint32_t now) const;

    BackendSet &backends() { return _backends; }

    size_t flows() const;
    uint64_t ambiguous_flows() const;
    size_t table_bytes() const;
    bool placed() const;
    std::string table(uint32_t now) const;

private:
    using Address = typename Version::Address;
    using Key = typename Version::Key;
    using FastPath = typename Version::FastPath;
    using Packet = typename Version::Packet;
    using Header = typename FastPath::Header;

    struct Flow;
    struct Reply;
    struct Core;

    static Header *header_of(const Burst &burst, unsigned i) {
        return reinterpret_cast<Header *>(burst.ip[i]);
    }
    bool is_ours(Address destination) const { return _config.vips.empty() || _vip == destination; }

    void prefetch_new_flows(const Core &core, const Key *keys, unsigned count) const;
    void forward(Core &core, Burst &burst, Fragments &fragments, uint32_t now);
    void reverse(Core &core, Burst &burst, Fragments &fragments, uint32_t now);
    Verdict slow_path(Core &core, Direction direction, Burst &burst, unsigned i,
                      Fragments &fragments, uint32_t now);
    Verdict forward_one(Core &core, Packet &packet, bool fragment, uint32_t now);
    Flow *track_request(Core &core, Flow *flow, const Key &key, uint8_t tcp_flags, uint32_t now,
                        Verdict &refusal);
    void note_request(Core &core, Flow &flow, uint8_t tcp_flags, uint32_t now);
    uint16_t choose(Core &core, const Key &key);
    std::optional<uint16_t> backend_on_any_core(const Core &core, const Key &key) const;
    Verdict reverse_one(Core &core, Packet &packet, uint32_t now);
    static void track_reply(Core &core, const Key &flow_key, uint8_t tcp_flags, uint32_t now);
    void attach(Core &core, Flow &flow);
    static void claim_replies(Core &core, Flow &flow);
    void detach(Core &core, const Flow &flow);
    bool reclaim(Core &core, const Flow &flow, uint32_t now);

    const BalancerConfig &_config;
    std::optional<Address> _vip;
    BackendSet _backends;
    std::vector<std::unique_ptr<Core>> _cores;

    /// Whether a flow may show on another core than the one that knows it. A NIC spreads fragments
    /// by address alone, and a hot-swap may have changed the number of cores.
    std::atomic<bool> _flows_stray{false};
};

} // namespace nearslice
