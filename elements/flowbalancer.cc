#include "flowbalancer.hh"

#include "net/address.hh"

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
    IPAddress vip;
    bool has_vip = false;
    Args args(conf, this, errh);
    args.read_all("BACKEND", AnyArg(), backends)
        .read("POLICY", AnyArg(), policy)
        .read("BYPASS", _config.bypass)
        .read("VIP", vip)
        .read_status(has_vip);
    if (finish_configure(args, _config.capacity, _config.timeouts, errh) < 0)
        return -1;
    if (has_vip)
        _config.vip = vip.addr();
    _config.takes_replies = ninputs() == 2;
    return report_errors(errh, [&] {
        _config.policy = parse_policy(from_click(policy));
        for (const String &text : backends)
            _config.backends.push_back(parse_backend(text));
    });
}

int FlowBalancer::initialize(ErrorHandler *errh) {
    return report_errors(errh, [&] { start(_engine.emplace(_config, assign_cores()), errh); });
}

void FlowBalancer::finish(unsigned, Direction direction, Burst &burst, Links links) {
    if (direction == requests)
        annotate_destinations(burst);
    emit(direction, burst, links);
}

std::vector<BackendReport> FlowBalancer::present_backends() {
    std::vector<BackendReport> present;
    for (const BackendReport &report : _engine->backends().report())
        if (report.backend.state != Backend::removed)
            present.push_back(report);
    return present;
}

void FlowBalancer::add_handlers() {
    StatefulElement::add_handlers();
    const Handlers<FlowBalancer> handlers{this};
    handlers.write("add", [](FlowBalancer &self, const String &text) {
        self._engine->backends().add(self.parse_backend(text));
    });
    handlers.write("drain", [](FlowBalancer &self, const String &text) {
        self._engine->backends().set_state(self.parse_backend(text).address, Backend::draining);
    });
    handlers.write("remove", [](FlowBalancer &self, const String &text) {
        self._engine->backends().set_state(self.parse_backend(text).address, Backend::removed);
    });
    handlers.read("backends", [](FlowBalancer &self) {
        std::string lines;
        for (const auto &[backend, flows, opened] : self.present_backends())
            lines +=
                concat(format_address(net32(backend.address)), ' ', backend.weight,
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
