#include "portcontrol.hh"

#include "port/flow_rule.hh"
#include "port/port.hh"
#include "support/host.hh"

#include <rte_ethdev.h>

CLICK_DECLS
using namespace nearslice;

namespace {

template <typename Number>
Number take_number(String &text) {
    const String word = cp_shift_spacevec(text);
    Number number{};
    if (!IntArg().parse(word, number))
        throw InputError(quote(from_click(word)), " is not a whole number");
    return number;
}

} // namespace

int PortControl::configure(Vector<String> &conf, ErrorHandler *errh) {
    return Args(conf, this, errh).complete() < 0 ? -1 : report_errors(errh, require_dpdk);
}

int PortControl::initialize(ErrorHandler *) {
    for (Element *device : all_devices(router()))
        if (const std::optional<uint16_t> port = port_of(device))
            _rules_by_port[*port];
    return 0;
}

void PortControl::cleanup(CleanupStage) {
    rte_flow_error ignored{};
    for (const auto &[port, rules] : _rules_by_port)
        for (const auto &[number, flow] : rules)
            rte_flow_destroy(port, flow, &ignored);
}

uint16_t PortControl::take_port(String &text) const {
    const auto port = take_number<uint16_t>(text);
    if (!_rules_by_port.count(port))
        throw InputError("port ", port, " has no FromDPDKDevice: give one that has");
    return port;
}

void PortControl::add_rules(uint16_t port, const std::string &lines) {
    Rules &rules = _rules_by_port[port];
    std::vector<uint64_t> added;
    std::string subject;
    try {
        for (const std::string_view line : split(lines, "\n")) {
            String text = to_click(std::string(line));
            subject = "a rule's number";
            const auto number = take_number<uint64_t>(text);
            subject = concat("rule ", number);
            if (rules.count(number))
                throw InputError("there is one of that number: remove it first");
            rules.emplace(number, FlowRule(from_click(text)).install(port));
            added.push_back(number);
        }
    } catch (const Error &error) {
        for (const uint64_t taken : added)
            remove_rule(port, taken);
        throw Error(subject, ": ", error.what());
    }
}

void PortControl::remove_rule(uint16_t port, uint64_t number) {
    Rules &rules = _rules_by_port[port];
    const auto rule = rules.find(number);
    if (rule == rules.end())
        throw InputError("port ", port, " has no rule ", number);
    if (rte_flow_error error{}; rte_flow_destroy(port, rule->second, &error) != 0)
        throw Error("port ", port, " keeps rule ", number, ": ", reason_of(error));
    rules.erase(rule);
}

void PortControl::add_handlers() {
    const Handlers<PortControl> handlers{this};
    handlers.read("ports", [](PortControl &self) {
        Json ports = Json::array();
        for (const auto &[port, rules] : self._rules_by_port)
            ports.push_back(describe_port(port));
        return ports;
    });
    handlers.write("add_rules", [](PortControl &self, const String &text) {
        String rest = text;
        const uint16_t port = self.take_port(rest);
        self.add_rules(port, from_click(rest));
    });
    handlers.write("remove_rules", [](PortControl &self, const String &text) {
        String rest = text;
        for (const uint16_t port = self.take_port(rest); rest;)
            self.remove_rule(port, take_number<uint64_t>(rest));
    });
    handlers.write("rss", [](PortControl &self, const String &text) {
        String rest = text;
        const uint16_t port = self.take_port(rest);
        std::vector<uint16_t> queues = {take_number<uint16_t>(rest)};
        while (rest)
            queues.push_back(take_number<uint16_t>(rest));
        spread_over(port, queues);
    });
    handlers.write("link", [](PortControl &self, const String &text) {
        String rest = text;
        const uint16_t port = self.take_port(rest);
        const bool up = boolean_in(rest);
        if (const int status = up ? rte_eth_dev_set_link_up(port) : rte_eth_dev_set_link_down(port))
            throw Error("cannot set the link of port ", port, ": ", rte_strerror(-status));
    });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel dpdk)
EXPORT_ELEMENT(PortControl)
