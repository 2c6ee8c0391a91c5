#include "chain/balancer.hh"

#include "base/cpu.hh"
#include "base/error.hh"
#include "chain/flow_table.hh"

namespace nearslice {
namespace {

/// A five-tuple as the client sends it. The protocol keeps `ports` from being zero.
struct FlowKey {
    uint64_t addresses; ///< client, server
    uint64_t ports;     ///< client's, server's, protocol

    static FlowKey of(uint32_t client, uint32_t server, uint16_t client_port, uint16_t server_port,
                      uint8_t protocol) {
        return {client | uint64_t{server} << 32,
                client_port | uint64_t{server_port} << 16 | uint64_t{protocol} << 32};
    }
    static FlowKey of_request(const Ipv4Header *ip) {
        return of(ip->source, ip->destination, source_port(ip), destination_port(ip), ip->protocol);
    }
    static FlowKey of_reply(const Ipv4Header *ip) {
        return of(ip->destination, ip->source, destination_port(ip), source_port(ip), ip->protocol);
    }

    uint32_t server() const { return static_cast<uint32_t>(addresses >> 32); }
    FlowKey with_server(uint32_t server) const {
        return {(addresses & UINT32_MAX) | uint64_t{server} << 32, ports};
    }

    bool operator==(const FlowKey &other) const {
        return ((addresses ^ other.addresses) | (ports ^ other.ports)) == 0;
    }
    bool empty() const { return ports == 0; }
    uint32_t hash(const FlowHasher &hasher) const { return hasher(addresses, ports); }
};

/// Keyed by the flow as its backend sees it.
struct alignas(32) Reply {
    FlowKey key;
    uint32_t source; ///< the address that the client wrote to
};

} // namespace

struct alignas(32) Balancer::Flow {
    FlowKey key;
    uint32_t backend;
    uint32_t deadline;
};

struct alignas(line_bytes) Balancer::Core {
    Core(const BalancerConfig &config, size_t first_turn)
        : flows(config.flows_per_core), replies(config.takes_replies ? config.flows_per_core : 0),
          opened(config.backends.size()), turn(first_turn) {}

    FlowTable<Flow> flows;
    FlowTable<Reply> replies;
    std::vector<uint64_t> opened;
    uint64_t ambiguous_flows = 0;
    size_t turn;
};

Balancer::Balancer(BalancerConfig config, unsigned cores) : _config(std::move(config)) {
    if (_config.backends.empty())
        throw InputError("there is no backend: give at least one BACKEND address");
    if (_config.flows_per_core == 0 || _config.flows_per_core > BalancerConfig::most_flows)
        throw InputError("a capacity of ", _config.flows_per_core,
                         " flows is out of range: give 1 to ", BalancerConfig::most_flows);
    for (unsigned core = 0; core < cores; ++core)
        _cores.push_back(std::make_unique<Core>(_config, core % _config.backends.size()));
}

Balancer::~Balancer() = default;

void Balancer::forward(unsigned core_index, Burst &burst, uint32_t now) {
    Core &core = *_cores[core_index];
    const unsigned size = burst.size;
    const std::optional<uint32_t> vip = _config.vip;
    Burst::Column<FlowKey> keys;
    Burst::Column<uint32_t> slots;

    for (unsigned i = 0; i < size; ++i) {
        const Ipv4Header *ip = burst.ip[i];
        burst.verdict[i] =
            vip && ip->destination != *vip ? Drop::not_vip : check_transport(ip, burst.bytes[i]);
        if (burst.verdict[i] == Drop::none) {
            keys[i] = FlowKey::of_request(ip);
            slots[i] = core.flows.prefetch(keys[i]);
        }
    }

    const Timeouts timeouts = _config.timeouts;
    for (unsigned i = 0; i < size; ++i) {
        if (burst.verdict[i] != Drop::none)
            continue;
        Ipv4Header *ip = burst.ip[i];
        Flow *flow = core.flows.find(keys[i], slots[i]);
        if (!flow && !(flow = open(core, ip, now))) {
            burst.verdict[i] = Drop::table_full;
            continue;
        }
        const uint32_t deadline = timeouts.deadline(ip, now);
        if (__builtin_expect(flow->deadline != deadline, 0)) // most packets leave the line clean
            flow->deadline = deadline;
        set_destination(ip, flow->backend);
    }
}

[[gnu::noinline]] Balancer::Flow *Balancer::open(Core &core, const Ipv4Header *ip, uint32_t now) {
    core.flows.sweep([&](const Flow &old) {
        if (old.deadline >= now)
            return false;
        Reply *reply = core.replies.find(old.key.with_server(old.backend));
        if (reply && reply->source == old.key.server())
            core.replies.erase(reply);
        return true;
    });
    if (core.flows.full())
        return nullptr;

    const std::vector<uint32_t> &backends = _config.backends;
    const auto after = [&](size_t index) { return index + 1 == backends.size() ? 0 : index + 1; };
    const FlowKey key = FlowKey::of_request(ip);
    size_t chosen = core.turn;
    core.turn = after(core.turn);

    if (_config.takes_replies) {
        // Without a VIP, flows that differ only in their destination would have identical replies
        // from a common backend. Pass over such backends; after a full circle there is no other.
        size_t tried = 0;
        for (; tried < backends.size() && core.replies.find(key.with_server(backends[chosen]));
             ++tried)
            chosen = after(chosen);
        if (tried < backends.size())
            core.replies.insert({key.with_server(backends[chosen]), key.server()});
        else
            ++core.ambiguous_flows;
    }
    ++core.opened[chosen];
    return core.flows.insert({key, backends[chosen], _config.timeouts.deadline(ip, now)});
}

void Balancer::reverse(unsigned core_index, Burst &burst) const {
    for (unsigned i = 0; i < burst.size; ++i) {
        burst.verdict[i] = check_transport(burst.ip[i], burst.bytes[i]);
        if (burst.verdict[i] == Drop::none)
            _cores[core_index]->replies.prefetch(FlowKey::of_reply(burst.ip[i]));
    }

    for (unsigned i = 0; i < burst.size; ++i) {
        if (burst.verdict[i] != Drop::none)
            continue;
        const FlowKey key = FlowKey::of_reply(burst.ip[i]);
        std::optional<Reply> reply = _cores[core_index]->replies.find_from_afar(key);
        for (size_t step = 1; !reply && step < _cores.size(); ++step)
            reply = _cores[(core_index + step) % _cores.size()]->replies.find_from_afar(key);
        if (reply)
            set_source(burst.ip[i], reply->source);
        else
            burst.verdict[i] = Drop::no_flow;
    }
}

BalancerCounts Balancer::counts() const {
    BalancerCounts counts;
    counts.opened.resize(_config.backends.size());
    for (const auto &core : _cores) {
        counts.flows += core->flows.size();
        counts.ambiguous_flows += core->ambiguous_flows;
        for (size_t backend = 0; backend < counts.opened.size(); ++backend)
            counts.opened[backend] += core->opened[backend];
    }
    return counts;
}

} // namespace nearslice
