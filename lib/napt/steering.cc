#include "napt/steering.hh"

#include "base/error.hh"

#include <set>

namespace nearslice {
namespace {

/// A value under a mask, both in host order.
struct Match {
    uint32_t value;
    uint32_t mask;
};

/// Returns the fewest prefixes that cover the numbers from `first` up to `end`.
std::vector<Match> cover(uint64_t first, uint64_t end) {
    std::vector<Match> matches;
    while (first < end) {
        uint64_t size = 1;
        while (first % (2 * size) == 0 && first + 2 * size <= end)
            size *= 2;
        matches.push_back({static_cast<uint32_t>(first), static_cast<uint32_t>(~(size - 1))});
        first += size;
    }
    return matches;
}

std::vector<Match> cover_addresses(const std::vector<uint32_t> &addresses) {
    std::set<uint64_t> left;
    for (const uint32_t address : addresses)
        left.insert(net32(address));
    std::vector<Match> matches;
    while (!left.empty()) {
        const uint64_t first = *left.begin();
        uint64_t end = first;
        while (left.erase(end))
            ++end;
        for (const Match match : cover(first, end))
            matches.push_back(match);
    }
    return matches;
}

/// The rules of one direction on one port.
class Rules {
public:
    Rules(const SteeredPort &port, const FlowApi &api) : _port(port), _api(api) {}

    void by_source(Match source, unsigned core) {
        rte_flow_item_ipv4 ip{};
        rte_flow_item_ipv4 ip_mask{};
        ip.hdr.src_addr = net32(source.value);
        ip_mask.hdr.src_addr = net32(source.mask);
        add(1, {RTE_FLOW_ITEM_TYPE_IPV4, &ip, nullptr, &ip_mask}, {}, core);
    }

    /// These rules have the higher priority, for a link that carries both directions.
    template <typename Item>
    void by_destination(Match address, rte_flow_item_type type, Match ports, unsigned core) {
        rte_flow_item_ipv4 ip{};
        rte_flow_item_ipv4 ip_mask{};
        ip.hdr.dst_addr = net32(address.value);
        ip_mask.hdr.dst_addr = net32(address.mask);
        Item transport{};
        Item mask{};
        transport.hdr.dst_port = net16(ports.value);
        mask.hdr.dst_port = net16(ports.mask);
        add(0, {RTE_FLOW_ITEM_TYPE_IPV4, &ip, nullptr, &ip_mask},
            {type, &transport, nullptr, &mask}, core);
    }

    /// Takes the rules back if any was refused, and returns why.
    std::string finish() {
        rte_flow_error ignored{};
        if (!_refusal.empty())
            for (rte_flow *flow : _flows)
                _api.destroy(_port.port, flow, &ignored);
        return _refusal;
    }

private:
    void add(uint32_t priority, const rte_flow_item &ip, const rte_flow_item &transport,
             unsigned core) {
        const auto queue = _port.queue_by_core.find(core);
        if (queue == _port.queue_by_core.end() || !_refusal.empty())
            return;
        rte_flow_attr attributes{};
        attributes.ingress = 1;
        attributes.priority = priority;
        const rte_flow_action_queue target{queue->second};
        // An item or action of zeros ends its list.
        const std::array<rte_flow_item, 4> pattern = {
            {{RTE_FLOW_ITEM_TYPE_ETH, nullptr, nullptr, nullptr}, ip, transport}};
        const std::array<rte_flow_action, 2> actions = {{{RTE_FLOW_ACTION_TYPE_QUEUE, &target}}};
        rte_flow_error error{};
        if (rte_flow *flow =
                _api.create(_port.port, &attributes, pattern.data(), actions.data(), &error))
            _flows.push_back(flow);
        else
            _refusal = error.message ? error.message : "no reason given";
    }

    const SteeredPort &_port;
    const FlowApi &_api;
    std::vector<rte_flow *> _flows;
    std::string _refusal;
};

std::string steer_outbound(const Ownership &ownership, Rules rules) {
    const unsigned cores = ownership.cores();
    const uint32_t classes = cores & (cores - 1) ? 256 : std::min(cores, 256U);
    for (uint32_t byte = 0; byte < classes; ++byte)
        rules.by_source({byte, classes - 1}, ownership.of_host(net32(byte)));
    return rules.finish();
}

std::string steer_inbound(const Napt &napt, Rules rules) {
    const Ownership &ownership = napt.ownership();
    for (const Match address : cover_addresses(napt.config().addresses))
        for (unsigned core = 0; core < ownership.cores(); ++core)
            for (const Match ports :
                 cover(ownership.first_port(core), ownership.first_port(core + 1))) {
                rules.by_destination<rte_flow_item_tcp>(address, RTE_FLOW_ITEM_TYPE_TCP, ports,
                                                        core);
                rules.by_destination<rte_flow_item_udp>(address, RTE_FLOW_ITEM_TYPE_UDP, ports,
                                                        core);
            }
    return rules.finish();
}

} // namespace

std::string steer(const Napt &napt, const SteeredPort &port, const FlowApi &api) {
    const std::string outbound =
        port.carries[requests] ? steer_outbound(napt.ownership(), {port, api}) : "";
    const std::string inbound = port.carries[replies] ? steer_inbound(napt, {port, api}) : "";
    if (outbound.empty() && inbound.empty())
        return "";
    return concat("port ", port.port, " refused the ",
                  outbound.empty()  ? "inbound "
                  : inbound.empty() ? "outbound "
                                    : "",
                  "rules (", outbound.empty() ? inbound : outbound, ')');
}

} // namespace nearslice
