#include "router/offload.hh"

#include "base/error.hh"
#include "flow/flow_key.hh"
#include "net/address.hh"

#include <algorithm>
#include <queue>
#include <set>

namespace nearslice {
namespace {

/// The rules while they are being made. Each knows the destinations that it is the best match for.
class RuleSet {
public:
    using Prefix = std::pair<uint32_t, uint8_t>;

    explicit RuleSet(const std::vector<Route> &routes) {
        const std::vector<Route> table = sorted_routes(routes);
        const HopMarks marks(table);
        for (const Route &route : table)
            if (const uint32_t prefix = route.prefix.ipv4(); !route.prefix.is_ipv6())
                _entries[{prefix, route.length}].rule = {prefix, route.length,
                                                         marks.mark_of(route)};
    }

    size_t size() const { return _entries.size(); }

    void add_traffic(uint32_t address, uint64_t packets) {
        for (int length = 32; length >= 0; --length)
            if (const auto entry = _entries.find({address & netmask(length), length});
                entry != _entries.end()) {
                entry->second.rule.packets += packets;
                entry->second.traffic.emplace_back(address, packets);
                return;
            }
    }

    /// Halves the busiest rule until none has over `max_packets`, or there are `max_rules`.
    void divide_busy(uint64_t max_packets, size_t max_rules) {
        std::priority_queue<std::pair<uint64_t, Prefix>> busiest;
        for (const auto &[prefix, entry] : _entries)
            busiest.emplace(entry.rule.packets, prefix);
        while (!busiest.empty() && busiest.top().first > max_packets && size() < max_rules) {
            const Prefix prefix = busiest.top().second;
            busiest.pop();
            if (_entries.at(prefix).traffic.size() > 1)
                for (const Prefix &half : halve(prefix))
                    busiest.emplace(_entries.at(half).rule.packets, half);
        }
    }

    /// Divides the default route into `parts` or more, while there are fewer than `max_rules`.
    void divide_default(unsigned parts, size_t max_rules) {
        std::queue<Prefix> pieces;
        if (_entries.count({0, 0}))
            pieces.emplace(0, 0);
        for (; !pieces.empty() && 1U << pieces.front().second < parts && size() < max_rules;
             pieces.pop())
            for (const Prefix &half : halve(pieces.front()))
                pieces.push(half);
    }

    /// A rule's priority number is above those of all the rules inside its prefix.
    std::vector<NicRule> prioritised() const {
        std::vector<NicRule> rules;
        std::vector<size_t> enclosing;
        for (const auto &[prefix, entry] : _entries) {
            while (!enclosing.empty() && (prefix.first & netmask(rules[enclosing.back()].length)) !=
                                             rules[enclosing.back()].prefix)
                enclosing.pop_back();
            for (size_t depth = 0; depth < enclosing.size(); ++depth) {
                unsigned &priority = rules[enclosing[depth]].priority;
                priority = std::max<unsigned>(priority, enclosing.size() - depth);
            }
            enclosing.push_back(rules.size());
            rules.push_back(entry.rule);
        }
        return rules;
    }

private:
    struct Entry {
        NicRule rule{};
        std::vector<std::pair<uint32_t, uint64_t>> traffic;
    };

    /// Replaces a rule by its halves, and returns those that had no rule of their own.
    std::vector<Prefix> halve(Prefix prefix) {
        const Entry whole = std::move(_entries.extract(prefix).mapped());
        const auto length = static_cast<uint8_t>(prefix.second + 1);
        std::vector<Prefix> made;
        for (const uint32_t start : {prefix.first, prefix.first | 1U << (32 - length)})
            if (_entries.emplace(Prefix(start, length), Entry{{start, length, whole.rule.mark}, {}})
                    .second)
                made.emplace_back(start, length);
        for (const auto &[address, packets] : whole.traffic) {
            Entry &half = _entries.at({address & netmask(length), length});
            half.rule.packets += packets;
            half.traffic.emplace_back(address, packets);
        }
        return made;
    }

    std::map<Prefix, Entry> _entries;
};

/// Assigns the busiest rules first, each to the queue with the least load. Idle rules go round the
/// queues, the widest first.
void assign_queues(std::vector<NicRule> &rules, const std::vector<unsigned> &queues) {
    std::stable_sort(rules.begin(), rules.end(), [](const NicRule &a, const NicRule &b) {
        return std::tie(b.packets, a.length) < std::tie(a.packets, b.length);
    });
    std::vector<uint64_t> loads(queues.size());
    size_t turn = 0;
    for (NicRule &rule : rules) {
        const size_t chosen = rule.packets
                                  ? std::min_element(loads.begin(), loads.end()) - loads.begin()
                                  : turn++ % queues.size();
        loads[chosen] += rule.packets;
        rule.queue = queues[chosen];
    }
}

constexpr unsigned rules_for_a_jump = 2;

/// mlx5's first group has only four priorities, so deeper rules go into the next. A packet that
/// matches none of them there needs a rule too, or it would be dropped.
void move_to_second_group(std::vector<NicRule> &rules, unsigned queue) {
    constexpr unsigned first_group_priorities = 4;
    if (rules.empty() || rules.back().priority < first_group_priorities)
        return;
    rules.push_back({0, 0, 0, rules.back().priority + 1, queue});
    for (NicRule &rule : rules)
        rule.group = 1;
    rules.push_back({0, 0, 0, 0, queue});
    rules.back().jumps = true;
}

} // namespace

HopMarks::HopMarks(const std::vector<Route> &routes) {
    uint32_t digest = 0;
    std::set<std::pair<IpAddress, uint16_t>> distinct;
    for (const Route &route : routes) {
        if (route.prefix.is_ipv6())
            continue;
        distinct.insert({route.gateway, route.output});
        digest = fixed_hasher(uint64_t{route.prefix.ipv4()} << 32 | route.gateway.ipv4(),
                              uint64_t{digest} << 32 | route.output << 8 | route.length);
    }
    hops.assign(distinct.begin(), distinct.end());
    first = (1U << 22) + (digest >> 10);
}

uint32_t HopMarks::mark_of(const Route &route) const {
    const std::pair hop(route.gateway, route.output);
    return first + (std::lower_bound(hops.begin(), hops.end(), hop) - hops.begin());
}

std::string NicRule::text() const {
    const std::string destination = length ? concat(" dst spec ", format_address(prefix),
                                                    " dst mask ", format_address(netmask(length)))
                                           : "";
    const std::string actions =
        jumps ? "jump group 1"
              : concat(mark ? concat("mark id ", mark, " / ") : "", "queue index ", queue);
    return concat(group ? "group 1 " : "", "priority ", priority, " ingress pattern eth / ipv4",
                  destination, " / end actions ", actions, " / end");
}

std::vector<NicRule> make_rules(const std::vector<Route> &routes,
                                const std::vector<unsigned> &queues, const Destinations &traffic,
                                size_t max_rules) {
    constexpr unsigned pieces_per_queue = 8;
    RuleSet set(routes);
    const auto check_room = [&](size_t needed) {
        if (needed > max_rules)
            throw InputError("the routes need ", needed, " rules, and the limit is ", max_rules,
                             ": give fewer routes, or raise --max-rules if the NIC holds more");
    };
    check_room(set.size());
    const size_t max_pieces = max_rules - std::min<size_t>(max_rules, rules_for_a_jump);
    uint64_t total = 0;
    for (const auto &[address, packets] : traffic) {
        set.add_traffic(address, packets);
        total += packets;
    }
    if (queues.size() > 1 && total > 0)
        set.divide_busy(total / (pieces_per_queue * queues.size()), max_pieces);
    else if (queues.size() > 1)
        set.divide_default(pieces_per_queue * queues.size(), max_pieces);

    std::vector<NicRule> rules = set.prioritised();
    assign_queues(rules, queues);
    std::sort(rules.begin(), rules.end(), [](const NicRule &a, const NicRule &b) {
        return std::tie(a.priority, a.prefix) < std::tie(b.priority, b.prefix);
    });
    move_to_second_group(rules, queues.front());
    check_room(rules.size());
    return rules;
}

/// ice and ixgbe refuse the rules. i40e may take them and ignore their masks.
std::string why_no_marks(const std::string &driver) {
    return driver == "net_mlx5" || driver == "mlx5_pci" || driver == "mlx5_auxiliary"
               ? ""
               : concat("only mlx5 marks packets by prefix, and the driver is ", driver);
}

} // namespace nearslice
