#include "port/flow_rule.hh"

#include "base/error.hh"
#include "base/text.hh"
#include "net/address.hh"

#include <algorithm>
#include <rte_ether.h>

namespace nearslice {
namespace {

struct Field {
    rte_flow_item_type item;
    std::string_view name;
    unsigned offset; ///< in its header, with which each of these items starts
    unsigned bytes;
};

constexpr std::array<Field, 11> fields = {{{RTE_FLOW_ITEM_TYPE_ETH, "dst", 0, 6},
                                           {RTE_FLOW_ITEM_TYPE_ETH, "src", 6, 6},
                                           {RTE_FLOW_ITEM_TYPE_ETH, "type", 12, 2},
                                           {RTE_FLOW_ITEM_TYPE_IPV4, "tos", 1, 1},
                                           {RTE_FLOW_ITEM_TYPE_IPV4, "proto", 9, 1},
                                           {RTE_FLOW_ITEM_TYPE_IPV4, "src", 12, 4},
                                           {RTE_FLOW_ITEM_TYPE_IPV4, "dst", 16, 4},
                                           {RTE_FLOW_ITEM_TYPE_TCP, "src", 0, 2},
                                           {RTE_FLOW_ITEM_TYPE_TCP, "dst", 2, 2},
                                           {RTE_FLOW_ITEM_TYPE_UDP, "src", 0, 2},
                                           {RTE_FLOW_ITEM_TYPE_UDP, "dst", 2, 2}}};

uint32_t number_in(std::string_view word, uint32_t limit) {
    std::optional<uint64_t> number = parse_unsigned(word, limit);
    if (word.substr(0, 2) == "0x")
        number = parse_hex(word);
    if (!number || *number > limit)
        throw InputError(quote(word), " is not a number from 0 to ", limit);
    return *number;
}

uint64_t value_in(std::string_view word, const Field &field) {
    if (field.bytes < sizeof(uint32_t))
        return number_in(word, (1U << 8 * field.bytes) - 1);
    if (field.bytes == sizeof(uint32_t)) {
        if (const std::optional<uint32_t> address = parse_address(word))
            return *address;
        throw InputError(quote(word), " is not an IPv4 address");
    }
    rte_ether_addr address{};
    if (rte_ether_unformat_addr(std::string(word).c_str(), &address) != 0)
        throw InputError(quote(word), " is not a MAC address");
    uint64_t value = 0;
    for (const uint8_t byte : address.addr_bytes)
        value = value << 8 | byte;
    return value;
}

void put(uint8_t *header, const Field &field, uint64_t value) {
    for (unsigned left = field.bytes; left > 0; --left, value >>= 8)
        header[field.offset + left - 1] = value;
}

} // namespace

class FlowRule::Words {
public:
    explicit Words(std::string_view text) : _words(split(text, " \t\r\n")) {}

    bool at_end() const { return _next == _words.size(); }

    std::string_view take() {
        if (at_end())
            throw InputError("it ends early: write it like `ingress pattern eth / ipv4 / end "
                             "actions queue index 0 / end`");
        return _words[_next++];
    }

    bool take_if(std::string_view wanted) {
        const bool found = !at_end() && _words[_next] == wanted;
        _next += found;
        return found;
    }

    void expect(std::string_view wanted) {
        if (const std::string_view word = take(); word != wanted)
            throw InputError(quote(word), " stands where ", quote(wanted), " belongs");
    }

private:
    std::vector<std::string_view> _words;
    size_t _next = 0;
};

FlowRule::FlowRule(std::string_view text) {
    Words words(text);
    if (words.take_if("flow")) {
        words.expect("create");
        words.take(); // the port, which the request names too
    }
    read_attributes(words);
    while (!words.take_if("end"))
        read_item(words.take(), words);
    words.take_if("/");
    words.expect("actions");
    while (!words.take_if("end"))
        read_action(words.take(), words);
    if (!words.at_end())
        throw InputError(quote(words.take()), " follows its end");
}

void FlowRule::read_attributes(Words &words) {
    _attributes.ingress = 1;
    for (std::string_view word; (word = words.take()) != "pattern";)
        if (word == "group")
            _attributes.group = number_in(words.take(), UINT32_MAX);
        else if (word == "priority")
            _attributes.priority = number_in(words.take(), UINT32_MAX);
        else if (word != "ingress")
            throw InputError(quote(word), " is no attribute: use group, priority or ingress");
}

void FlowRule::read_item(std::string_view name, Words &words) {
    constexpr std::array types = {RTE_FLOW_ITEM_TYPE_ETH, RTE_FLOW_ITEM_TYPE_IPV4,
                                  RTE_FLOW_ITEM_TYPE_TCP, RTE_FLOW_ITEM_TYPE_UDP};
    const std::optional<size_t> kind = find_name(name, {"eth", "ipv4", "tcp", "udp"});
    if (!kind)
        throw InputError(quote(name), " cannot be matched: use eth, ipv4, tcp or udp");
    Item &item = _items.emplace_back(Item{types[*kind]});
    for (std::string_view word; (word = words.take()) != "/"; item.has_fields = true) {
        const auto *field = std::find_if(fields.begin(), fields.end(), [&](const Field &one) {
            return one.item == item.type && one.name == word;
        });
        if (field == fields.end())
            throw InputError(quote(word), " is no field of ", name, " that can be matched");
        const std::string_view relation = words.take();
        const unsigned bits = 8 * field->bytes;
        if (relation == "is" || relation == "spec")
            put(item.spec.data(), *field, value_in(words.take(), *field));
        else if (relation == "mask")
            put(item.mask.data(), *field, value_in(words.take(), *field));
        else if (relation == "prefix")
            put(item.mask.data(), *field, UINT64_MAX << (bits - number_in(words.take(), bits)));
        else
            throw InputError(quote(relation), " is no relation: use is, spec, mask or prefix");
        if (relation == "is")
            put(item.mask.data(), *field, UINT64_MAX);
    }
}

void FlowRule::read_action(std::string_view name, Words &words) {
    const auto with_number = [&](rte_flow_action_type type, std::string_view of, uint32_t limit) {
        words.expect(of);
        _actions.push_back({type, {number_in(words.take(), limit)}});
    };
    if (name == "queue")
        with_number(RTE_FLOW_ACTION_TYPE_QUEUE, "index", UINT16_MAX);
    else if (name == "mark")
        with_number(RTE_FLOW_ACTION_TYPE_MARK, "id", UINT32_MAX);
    else if (name == "jump")
        with_number(RTE_FLOW_ACTION_TYPE_JUMP, "group", UINT32_MAX);
    else if (name == "count" || name == "drop")
        _actions.push_back(
            {name == "count" ? RTE_FLOW_ACTION_TYPE_COUNT : RTE_FLOW_ACTION_TYPE_DROP});
    else
        throw InputError(quote(name), " is no action: use queue, mark, jump, count or drop");
    words.expect("/");
}

rte_flow *FlowRule::install(uint16_t port, decltype(&rte_flow_create) create) const {
    // An item or action of zeros ends its list.
    std::vector<rte_flow_item> pattern(_items.size() + 1);
    std::transform(_items.begin(), _items.end(), pattern.begin(), [](const Item &item) {
        return item.has_fields
                   ? rte_flow_item{item.type, item.spec.data(), nullptr, item.mask.data()}
                   : rte_flow_item{item.type, nullptr, nullptr, nullptr};
    });
    std::vector<rte_flow_action> actions(_actions.size() + 1);
    std::transform(_actions.begin(), _actions.end(), actions.begin(), [](const Action &action) {
        return rte_flow_action{action.type, action.settings.data()};
    });
    rte_flow_error error{};
    if (rte_flow *flow = create(port, &_attributes, pattern.data(), actions.data(), &error))
        return flow;
    throw Error("port ", port, " refused it: ", reason_of(error));
}

} // namespace nearslice
