#include "sliceinfo.hh"

#include "slice/probe.hh"
#include "summary/summary.hh"
#include "support/host.hh"

#include <click/args.hh>
#include <click/router.hh>

CLICK_DECLS
using namespace nearslice;

namespace {

/// Never freed, like the pools that refer to it.
SliceMap *process_map = nullptr;

} // namespace

SliceMap &SliceInfo::map() {
    if (!process_map)
        process_map = new SliceMap(probe_slices(thread_cpus()));
    return *process_map;
}

int SliceInfo::configure(Vector<String> &conf, ErrorHandler *errh) {
    String method = "auto";
    if (Args(conf, this, errh)
            .read("METHOD", WordArg(), method)
            .read("SIMULATE", _simulated_slices)
            .read_status(_simulate)
            .complete() < 0)
        return -1;
    if (router()->set_attachment("nearslice::SliceInfo", this))
        return errh->error("there can be only one SliceInfo: remove the others");
    _per_line = method.lower() == "per-line";
    if (!_per_line && method.lower() != "auto")
        return errh->error("unknown METHOD %<%s%>: use auto or per-line", method.c_str());
    return 0;
}

int SliceInfo::initialize(ErrorHandler *errh) {
    return report_errors(errh, [&] {
        const std::vector<unsigned> cpus = thread_cpus();
        process_map = new SliceMap(_simulate   ? SliceMap::simulated(_simulated_slices, cpus)
                                   : _per_line ? probe_lines(cpus)
                                               : probe_slices(cpus));
    });
}

void SliceInfo::add_handlers() {
    const Handlers<SliceInfo> handlers{this};
    handlers.read("method", [](SliceInfo &) { return std::string(map().method_name()); });
    handlers.read("slices", [](SliceInfo &) { return concat(map().slices()); });
    handlers.read("summary", [](SliceInfo &) { return summary_text(map()); });
    handlers.read("remeasure", [](SliceInfo &) {
        const std::optional<SliceMap> now = remeasure(map());
        return now ? summary_text(*now) : "null";
    });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel dpdk)
EXPORT_ELEMENT(SliceInfo)
ELEMENT_MT_SAFE(SliceInfo)
