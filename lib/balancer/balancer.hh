// Per-flow load balancing of IPv4 and IPv6. A flow goes to a backend of its own version, and
// version_balancer.hh has the model that each version follows.
#pragma once

#include "balancer/backends.hh"
#include "flow/flow_engine.hh"
#include "flow/flow_state.hh"
#include "flow/table_memory.hh"

#include <memory>

namespace nearslice {

struct Ipv4;
struct Ipv6;
template <typename Version>
class VersionBalancer;

struct BalancerConfig {
    std::vector<Backend> backends;
    Policy policy = Policy::round_robin;
    std::vector<IpAddress> vips; ///< the last of each version holds; none: every flow is balanced
    bool bypass = false;         ///< whether what is not a VIP's passes instead of being dropped
    uint32_t capacity = FlowEngine::default_capacity;
    Timeouts timeouts;
    bool takes_replies = false;
    uint32_t ipv6_capacity = 0; ///< 0: the same as `capacity`

    std::vector<Backend> backends_of(bool ipv6) const;
    uint32_t capacity_of(bool ipv6) const {
        return ipv6 && ipv6_capacity ? ipv6_capacity : capacity;
    }
};

class Balancer final : public FlowEngine {
public:
    /// There is a core for each of `locations`. Only a version that has backends gets room for
    /// flows.
    Balancer(BalancerConfig config, const std::vector<TableLocation> &locations);
    ~Balancer() override;

    void process(unsigned core, Direction direction, Burst &burst, uint64_t now_ms) override;
    bool expire(unsigned core, uint64_t now_ms) override;

    /// Takes over the flows of a balancer that has stopped, before this one's first packet. Returns
    /// how many it could not, because their backend or VIP has gone or there is no room.
    size_t take_flows(Balancer &old);

    size_t flows() const override;
    size_t table_bytes() const override;
    bool placed() const override;
    std::string table(uint64_t now_ms) const override;

    /// These do what BackendSet's do. Those of IPv4 are reported first.
    void add_backend(Backend backend);
    void set_backend_state(IpAddress address, Backend::State state);
    std::vector<BackendReport> backends() const;

    /// Returns how many flows were opened with replies that look like an older flow's.
    uint64_t ambiguous_flows() const;

    VersionBalancer<Ipv4> &ipv4() { return *_ipv4; }

private:
    void process_ipv6(unsigned core, Direction direction, Burst &burst, uint32_t now);
    BackendSet &set_of(IpAddress address) const;

    BalancerConfig _config;
    std::unique_ptr<VersionBalancer<Ipv4>> _ipv4;
    std::unique_ptr<VersionBalancer<Ipv6>> _ipv6;
};

} // namespace nearslice
