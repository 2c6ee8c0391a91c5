#include "flowbalancer.hh"

#include "base/text.hh"

#include <click/args.hh>

CLICK_DECLS
using namespace nearslice;

Backend FlowBalancer::parse_backend(const String &text) {
    String rest = text;
    const String first = cp_shift_spacevec(rest);
    return Backend::parse(
        from_click(resolve_address(first, this) + text.substring(first.length())));
}

int FlowBalancer::configure(Vector<String> &conf, ErrorHandler *errh) {
    name_positional(conf, "BACKEND");
    Vector<String> backends;
    String policy = "round-robin";
    Vector<String> vips;
    Args args(conf, this, errh);
    args.read_all("BACKEND", AnyArg(), backends)
        .read("POLICY", AnyArg(), policy)
        .read("BYPASS", _config.bypass)
        .read("IPV6_CAPACITY", _config.ipv6_capacity)
        .read_all("VIP", AnyArg(), vips);
    if (finish_configure(args, _config.capacity, _config.timeouts, errh) < 0)
        return -1;
    _config.takes_replies = ninputs() == 2;
    return report_errors(errh, [&] {
        _config.policy = parse_policy(from_click(policy));
        for (const String &text : backends)
            _config.backends.push_back(parse_backend(text));
        for (const String &text : vips) {
            const std::string word = from_click(resolve_address(cp_unquote(text), this));
            const std::optional<IpAddress> vip = IpAddress::parse(word);
            if (!vip)
                throw InputError("VIP ", quote(word),
                                 " is not an address: write it like 192.0.2.80");
            _config.vips.push_back(*vip);
        }
    });
}

int FlowBalancer::initialize(ErrorHandler *errh) {
    return report_errors(errh, [&] { start(_engine.emplace(_config, assign_cores()), errh); });
}

void FlowBalancer::take_state(Element *old, ErrorHandler *errh) {
    if (auto *other = dynamic_cast<FlowBalancer *>(old))
        report_errors(errh, [&] {
            report_lost_flows(_engine->take_flows(*other->_engine), "their backend or VIP has gone",
                              errh);
        });
}

void FlowBalancer::finish(unsigned, Direction direction, Burst &burst, Condition condition) {
    if (direction == requests)
        annotate_destinations(burst);
    emit(direction, burst, condition);
}

std::vector<BackendReport> FlowBalancer::present_backends() {
    std::vector<BackendReport> present;
    for (const BackendReport &report : _engine->backends())
        if (report.backend.state != Backend::removed)
            present.push_back(report);
    return present;
}

void FlowBalancer::add_handlers() {
    StatefulElement::add_handlers();
    const Handlers<FlowBalancer> handlers{this};
    handlers.write("add", [](FlowBalancer &self, const String &text) {
        self._engine->add_backend(self.parse_backend(text));
    });
    handlers.write("drain", [](FlowBalancer &self, const String &text) {
        self._engine->set_backend_state(self.parse_backend(text).address, Backend::draining);
    });
    handlers.write("remove", [](FlowBalancer &self, const String &text) {
        self._engine->set_backend_state(self.parse_backend(text).address, Backend::removed);
    });
    handlers.read("backends", [](FlowBalancer &self) {
        std::string lines;
        for (const auto &[backend, flows, opened] : self.present_backends())
            lines +=
                concat(backend.address.text(), ' ', backend.weight,
                       backend.state == Backend::active ? " active " : " draining ", flows, '\n');
        return lines;
    });
    handlers.read("backend_flows", [](FlowBalancer &self) {
        std::vector<uint64_t> opened;
        for (const BackendReport &report : self.present_backends())
            opened.push_back(report.opened);
        return join(opened);
    });
    handlers.read("ambiguous_flows",
                  [](FlowBalancer &self) { return self._engine->ambiguous_flows(); });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel dpdk)
EXPORT_ELEMENT(FlowBalancer)
ELEMENT_MT_SAFE(FlowBalancer)
