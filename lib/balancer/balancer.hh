// Per-flow load balancing.
//
// A flow is given a backend at its first packet, and keeps it until the flow ends or the backend is
// removed. Each core keeps the flows that it saw first, and takes its own turns round the backends.
// For replies it keeps a second table, which the other cores search when their own has no answer.
//
// A TCP flow follows the NAPT's state machine, on packets from both sides. Only its own core
// changes a flow, so another core that sees a reply leaves the flags in that core's mailbox.
#pragma once

#include "balancer/backends.hh"
#include "flow/flow_engine.hh"
#include "flow/flow_state.hh"
#include "flow/table_memory.hh"

#include <memory>

namespace nearslice {

class FlowPacket;

struct BalancerConfig {
    std::vector<Backend> backends;
    Policy policy = Policy::round_robin;
    std::optional<uint32_t> vip; ///< network order; none: every flow is balanced
    bool bypass = false;         ///< whether what is not the VIP's passes instead of being dropped
    uint32_t capacity = FlowEngine::default_capacity;
    Timeouts timeouts;
    bool takes_replies = false;
};

class Balancer final : public FlowEngine {
public:
    /// There is a core for each of `locations`.
    Balancer(BalancerConfig config, const std::vector<TableLocation> &locations);
    ~Balancer() override;

    void process(unsigned core, Direction direction, Burst &burst, uint64_t now_ms) override;
    bool expire(unsigned core, uint64_t now_ms) override;

    size_t flows() const override;
    size_t table_bytes() const override;
    bool placed() const override;
    std::string table(uint64_t now_ms) const override;

    BackendSet &backends() { return _backends; }

    /// Returns how many flows were opened with replies that look like an older flow's.
    uint64_t ambiguous_flows() const;

private:
    struct Flow;
    struct Reply;
    class Mailbox;
    struct Core;

    bool is_ours(const Ipv4Header *ip) const {
        return !_config.vip || ip->destination == *_config.vip;
    }
    void prefetch_new_flows(const Core &core, const FlowKey *keys, unsigned count) const;
    void forward(Core &core, Burst &burst, uint32_t now);
    void reverse(Core &core, Burst &burst, uint32_t now);
    Verdict slow_path(Core &core, Direction direction, Burst &burst, unsigned i, uint32_t now);
    Verdict forward_one(Core &core, FlowPacket &packet, bool fragment, uint32_t now);
    Flow *track_request(Core &core, Flow *flow, const FlowKey &key, uint8_t tcp_flags, uint32_t now,
                        Verdict &refusal);
    uint16_t choose(Core &core, const FlowKey &key);
    std::optional<uint16_t> backend_on_any_core(const Core &core, const FlowKey &key) const;
    Verdict reverse_one(Core &core, FlowPacket &packet, uint32_t now);
    static void track_reply(Core &core, const FlowKey &flow_key, uint8_t tcp_flags, uint32_t now);
    static void read_mailbox(Core &core);
    void attach(Core &core, Flow &flow);
    static void claim_replies(Core &core, Flow &flow);
    void detach(Core &core, const Flow &flow);
    bool reclaim(Core &core, const Flow &flow, uint32_t now);

    BalancerConfig _config;
    BackendSet _backends;
    std::vector<std::unique_ptr<Core>> _cores;

    /// A NIC spreads fragments by address alone, so their flows may then show on two cores.
    std::atomic<bool> _seen_fragments{false};
};

} // namespace nearslice
