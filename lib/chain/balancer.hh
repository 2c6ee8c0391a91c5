// Flow-based round-robin load balancing for IPv4 TCP and UDP.
//
// Each core keeps the flows that it saw first, and takes its own turns round the backends. For
// replies it keeps a second table, which the other cores search when their own has no answer.
#pragma once

#include "chain/burst.hh"
#include "chain/transport.hh"

#include <memory>
#include <optional>
#include <vector>

namespace nearslice {

struct BalancerConfig {
    static constexpr uint32_t most_flows = 1U << 26;

    std::vector<uint32_t> backends; ///< network order, like `vip`
    std::optional<uint32_t> vip;    ///< none: every flow is balanced
    uint32_t flows_per_core = 131072;
    Timeouts timeouts;
    bool takes_replies = false;
};

struct BalancerCounts {
    uint64_t flows = 0;           ///< held, with expired ones that have not been reclaimed yet
    uint64_t ambiguous_flows = 0; ///< opened with replies that look like an older flow's
    std::vector<uint64_t> opened; ///< flows ever given to each backend
};

class Balancer {
public:
    Balancer(BalancerConfig config, unsigned cores);
    ~Balancer();
    Balancer(const Balancer &) = delete;
    Balancer &operator=(const Balancer &) = delete;

    /// Sends each flow to its backend. One thread at a time for each `core`.
    void forward(unsigned core, Burst &burst, uint32_t now_seconds);

    /// Gives replies the source that the client wrote to. Any thread; the search starts at `core`.
    /// It needs `takes_replies`.
    void reverse(unsigned core, Burst &burst) const;

    BalancerCounts counts() const;

private:
    struct Flow;
    struct Core;

    Flow *open(Core &core, const Ipv4Header *ip, uint32_t now);

    BalancerConfig _config;
    std::vector<std::unique_ptr<Core>> _cores;
};

} // namespace nearslice
