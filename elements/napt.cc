#include "napt.hh"

#include "base/clock.hh"
#include "base/text.hh"
#include "support/timeouts.hh"

CLICK_DECLS
using namespace nearslice;

int NAPT::configure(Vector<String> &conf, ErrorHandler *errh) {
    IPAddress address;
    String ports = to_click(concat(_config.first_port, '-', _config.last_port));
    Args args(conf, this, errh);
    if (read_timeouts(args.read_mp("ADDRESS", address), _config.timeouts)
            .read("PORTS", AnyArg(), ports)
            .read("SYN_ONLY", _config.syn_only)
            .complete() < 0)
        return -1;
    _config.address = address.addr();

    const std::string range = from_click(ports);
    const std::vector<std::string_view> ends = split(range, "- ");
    const auto end = [&](size_t i) {
        return ends.size() == 2 ? parse_unsigned(ends[i], UINT16_MAX).value_or(0) : 0;
    };
    if (end(0) == 0 || end(1) < end(0))
        return errh->error("PORTS %<%s%> is no range: give FIRST-LAST, rising, within 1-65535",
                           range.c_str());
    _config.first_port = end(0);
    _config.last_port = end(1);
    return 0;
}

int NAPT::initialize(ErrorHandler *errh) {
    return report_errors(errh, [&] { _engine.emplace(_config, _cores.assign(this, 0)); });
}

void NAPT::process(int port, PacketBurst &burst) {
    if (port == 1) {
        _engine->inbound(burst, coarse_seconds());
        annotate_destinations(burst);
    } else if (const int core = _cores.current(); likely(core >= 0)) {
        _engine->outbound(core, burst, coarse_seconds());
    } else {
        burst.verdict.fill(Drop::unexpected_thread);
    }
    emit(port, burst);
}

void NAPT::add_handlers() {
    ChainElement::add_handlers();
    Handlers<NAPT>{this}.read("mappings",
                              [](NAPT &self) { return concat(self._engine->mappings()); });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel)
EXPORT_ELEMENT(NAPT)
ELEMENT_MT_SAFE(NAPT)
