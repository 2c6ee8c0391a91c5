#include "napt/steering.hh"

#include "base/error.hh"
#include "base/statistics.hh"
#include "base/text.hh"
#include "port/flow_rule.hh"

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
    Rules(const SteeredPort &port, const DeviceApi &api) : _port(port), _api(api) {
        if (api.driver_of(port.port) == "net_i40e")
            _refusal = "i40e would take them and ignore their masks";
    }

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
            _refusal = reason_of(error);
    }

    const SteeredPort &_port;
    const DeviceApi &_api;
    std::vector<rte_flow *> _flows;
    std::string _refusal;
};

std::string steer_outbound(const Ownership &ownership, Rules rules) {
    const unsigned cores = ownership.cores();
    const uint32_t classes =
        cores & (cores - 1) ? Ownership::host_classes : std::min(cores, Ownership::host_classes);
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

/// Makes RSS pick its table's entry by a few bits of the packet: the last of the source address for
/// requests, and the first of the destination port for replies. Returns whether the port took it.
///
/// Bit j of a Toeplitz hash, counted from the lowest, is the sum over i of the input's bit i times
/// the key's bit i + 31 - j. So a key of one bit copies a stretch of the input, reversed.
bool steer_by_rss(const Ownership &ownership, const SteeredPort &port, Direction direction,
                  const DeviceApi &api) {
    constexpr unsigned source_end = 32; // positions in the input for IPv4
    constexpr unsigned destination_port = 80;
    constexpr size_t key_bytes_for_ipv4 = 16;
    Rss rss = api.blank_rss(port.port);
    if (rss.queues.empty() || port.queue_by_core.size() < ownership.cores())
        return false;
    const unsigned bits = __builtin_ctzll(rss.queues.size());
    const unsigned key_bit = (direction == requests ? source_end - bits : destination_port) + 31;
    rss.key[key_bit / 8] = 0x80 >> key_bit % 8;
    Random random(1); // the rest spreads IPv6, whose input is longer
    for (size_t byte = key_bytes_for_ipv4; byte < rss.key.size(); ++byte)
        rss.key[byte] = random.below(256);

    for (unsigned entry = 0; entry < rss.queues.size(); ++entry) {
        unsigned field = 0;
        for (unsigned bit = 0; bit < bits; ++bit)
            field = field << 1 | (entry >> bit & 1);
        const unsigned middle_port = (2 * field + 1) << 15 >> bits;
        rss.queues[entry] =
            port.queue_by_core.at(direction == requests ? ownership.of_host(net32(field))
                                                        : ownership.of_port(middle_port));
    }
    return api.write_rss(port.port, rss) == 0;
}

} // namespace

std::string Steering::text() const {
    constexpr std::array names = {"by the device", "by RSS", "by handover"};
    return concat(ways[requests] == ways[replies] ? names[ways[requests]]
                                                  : concat("requests ", names[ways[requests]],
                                                           ", replies ", names[ways[replies]]),
                  refusals.empty() ? "" : ": " + join(refusals, "; "));
}

Steering steer(const Napt &napt, const std::vector<SteeredPort> &ports, const DeviceApi &api) {
    Steering steering;
    for (const SteeredPort &port : ports) {
        const std::array<std::string, 2> refusals = {
            port.carries[requests] ? steer_outbound(napt.ownership(), {port, api}) : "",
            port.carries[replies] ? steer_inbound(napt, {port, api}) : ""};
        for (const Direction direction : {requests, replies}) {
            if (refusals[direction].empty())
                continue;
            // What steers a port's requests, be it rules or RSS, takes all its packets.
            const bool by_rss = (direction == requests || !port.carries[requests]) &&
                                steer_by_rss(napt.ownership(), port, direction, api);
            steering.ways[direction] =
                std::max(steering.ways[direction], by_rss ? Steering::rss : Steering::handover);
        }
        const auto &[outbound, inbound] = refusals;
        if (!outbound.empty() || !inbound.empty())
            steering.refusals.push_back(concat("port ", port.port, " refused the ",
                                               outbound.empty()  ? "inbound "
                                               : inbound.empty() ? "outbound "
                                                                 : "",
                                               "rules (", outbound.empty() ? inbound : outbound,
                                               ')'));
    }
    for (const Direction unused : {requests, replies})
        if (std::none_of(ports.begin(), ports.end(),
                         [&](const SteeredPort &port) { return port.carries[unused]; }))
            steering.ways[unused] = steering.ways[!unused];
    return steering;
}

} // namespace nearslice
