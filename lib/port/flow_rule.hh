// An rte_flow rule, read from the part of testpmd's syntax that Metron and `metron rules` write.
#pragma once

#include <array>
#include <rte_flow.h>
#include <string>
#include <string_view>
#include <vector>

namespace nearslice {

/// Returns why a driver refused to make or to remove a rule.
inline const char *reason_of(const rte_flow_error &error) {
    return error.message ? error.message : "no reason given";
}

/// A rule has the attributes `group`, `priority` and `ingress`. It matches fields of `eth`, `ipv4`,
/// `tcp` and `udp` by `is`, `spec`, `mask` and `prefix`. Its actions are `queue`, `mark`, `jump`,
/// `count` and `drop`.
class FlowRule {
public:
    /// Throws InputError, which names the word at fault.
    explicit FlowRule(std::string_view text);

    /// Throws Error with the driver's reason if the port does not take it.
    rte_flow *install(uint16_t port, decltype(&rte_flow_create) create = rte_flow_create) const;

private:
    class Words;

    struct Item {
        rte_flow_item_type type;
        bool has_fields = false;
        alignas(8) std::array<uint8_t, 32> spec{};
        alignas(8) std::array<uint8_t, 32> mask{};
    };

    struct Action {
        rte_flow_action_type type;
        /// Each of our actions has at most one number, which is at the start.
        alignas(8) std::array<uint32_t, 2> settings{};
    };

    void read_attributes(Words &words);
    void read_item(std::string_view name, Words &words);
    void read_action(std::string_view name, Words &words);

    rte_flow_attr _attributes{};
    std::vector<Item> _items;
    std::vector<Action> _actions;
};

} // namespace nearslice
