#include "flowbalancer.hh"

#include "base/clock.hh"
#include "support/timeouts.hh"

CLICK_DECLS
using namespace nearslice;

int FlowBalancer::configure(Vector<String> &conf, ErrorHandler *errh) {
    Vector<IPAddress> backends;
    IPAddress vip;
    bool has_vip = false;
    Args args(conf, this, errh);
    if (read_timeouts(args, _config.timeouts)
            .read_all("BACKEND", backends)
            .read("VIP", vip)
            .read_status(has_vip)
            .read("CAPACITY", _config.flows_per_core)
            .complete() < 0)
        return -1;
    for (const IPAddress backend : backends)
        _config.backends.push_back(backend.addr());
    if (has_vip)
        _config.vip = vip.addr();
    _config.takes_replies = ninputs() == 2;
    return 0;
}

int FlowBalancer::initialize(ErrorHandler *errh) {
    return report_errors(errh, [&] { _engine.emplace(_config, _cores.assign(this, 0)); });
}

void FlowBalancer::process(int port, PacketBurst &burst) {
    const int core = _cores.current();
    if (port == 1) {
        _engine->reverse(std::max(core, 0), burst);
    } else if (likely(core >= 0)) {
        _engine->forward(core, burst, coarse_seconds());
        annotate_destinations(burst);
    } else {
        burst.verdict.fill(Drop::unexpected_thread);
    }
    emit(port, burst);
}

void FlowBalancer::add_handlers() {
    ChainElement::add_handlers();
    const Handlers<FlowBalancer> handlers{this};
    handlers.read("flows", [](FlowBalancer &self) { return concat(self._engine->counts().flows); });
    handlers.read("backend_flows",
                  [](FlowBalancer &self) { return join(self._engine->counts().opened); });
    handlers.read("ambiguous_flows", [](FlowBalancer &self) {
        return concat(self._engine->counts().ambiguous_flows);
    });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel)
EXPORT_ELEMENT(FlowBalancer)
ELEMENT_MT_SAFE(FlowBalancer)
