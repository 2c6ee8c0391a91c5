#include "sliceinfo.hh"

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
        process_map = new SliceMap(select_map(Machine::real(), thread_cpus()));
    return *process_map;
}

int SliceInfo::configure(Vector<String> &conf, ErrorHandler *errh) {
    String method = "auto";
    String profile;
    if (Args(conf, this, errh)
            .read("METHOD", WordArg(), method)
            .read("PROFILE", StringArg(), profile)
            .read("SIMULATE", _simulated_slices)
            .read_status(_simulate)
            .complete() < 0)
        return -1;
    if (router()->set_attachment("nearslice::SliceInfo", this))
        return errh->error("there can be only one SliceInfo: remove the others");
    return report_errors(errh, [&] {
        _choice = {parse_source(from_click(method)), from_click(profile)};
    });
}

int SliceInfo::initialize(ErrorHandler *errh) {
    return report_errors(errh, [&] {
        const Cpus cpus = thread_cpus();
        process_map = new SliceMap(_simulate ? SliceMap::simulated(_simulated_slices, cpus)
                                             : select_map(Machine::real(), cpus, _choice));
        if (const std::string &fallback = process_map->origin().fallback; !fallback.empty())
            errh->warning("using %s: %s", method_name(process_map->method()), fallback.c_str());
    });
}

void SliceInfo::add_handlers() {
    const Handlers<SliceInfo> handlers{this};
    handlers.read("method", [](SliceInfo &) { return std::string(method_name(map().method())); });
    handlers.read("fallback", [](SliceInfo &) { return map().origin().fallback; });
    handlers.read("slices", [](SliceInfo &) { return concat(map().slices()); });
    handlers.read("summary", [](SliceInfo &) { return summary_text(map()); });
    handlers.read("remeasure", [](SliceInfo &) {
        const std::optional<SliceMap> now = remeasure(Machine::real(), map());
        return now ? summary_text(*now) : "null";
    });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel dpdk)
EXPORT_ELEMENT(SliceInfo)
ELEMENT_MT_SAFE(SliceInfo)
