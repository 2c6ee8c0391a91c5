#include "sliceinfo.hh"

#include "support/host.hh"

#include <click/args.hh>
#include <click/router.hh>

CLICK_DECLS
using namespace nearslice;

namespace {

/// The map is never freed, like the pools that refer to it.
SliceMap *process_map = nullptr;
std::vector<SharedPool> pools_of_primary;
std::vector<unsigned> cpus_of_secondaries;

Cpus cpus_to_measure() {
    Cpus cpus = thread_cpus();
    cpus.insert(cpus.end(), cpus_of_secondaries.begin(), cpus_of_secondaries.end());
    return cpus;
}

} // namespace

SliceMap &SliceInfo::map() {
    require_dpdk();
    if (!process_map && is_secondary()) {
        SharedMap shared = find_shared_map();
        process_map = new SliceMap(std::move(shared.map));
        pools_of_primary = shared.pools;
    }
    if (!process_map)
        process_map = new SliceMap(select_map(Machine::real(), cpus_to_measure()));
    return *process_map;
}

const std::vector<SharedPool> &SliceInfo::shared_pools() {
    map();
    return pools_of_primary;
}

void SliceInfo::also_measure(unsigned cpu) {
    cpus_of_secondaries.push_back(cpu);
}

int SliceInfo::configure(Vector<String> &conf, ErrorHandler *errh) {
    String method = "auto";
    String profile;
    bool insist = false;
    if (Args(conf, this, errh)
            .read("METHOD", WordArg(), method)
            .read("PROFILE", StringArg(), profile)
            .read("INSIST", insist)
            .read("SIMULATE", _simulated_slices)
            .complete() < 0)
        return -1;
    if (router()->set_attachment("nearslice::SliceInfo", this))
        return errh->error("there can be only one SliceInfo: remove the others");
    return report_errors(errh, [&] {
        _choice = {parse_source(from_click(method)), from_click(profile), insist};
    });
}

int SliceInfo::initialize(ErrorHandler *errh) {
    return report_errors(errh, [&] {
        if (has_dpdk() && is_secondary())
            return static_cast<void>(map());
        const Cpus cpus = cpus_to_measure();
        process_map = new SliceMap(_simulated_slices ? SliceMap::simulated(_simulated_slices, cpus)
                                                     : select_map(Machine::real(), cpus, _choice));
        if (const std::string &fallback = process_map->origin().fallback; !fallback.empty())
            errh->warning("using %s: %s", method_name(process_map->method()), fallback.c_str());
        share_map(*process_map);
    });
}

void SliceInfo::add_handlers() {
    const Handlers<SliceInfo> handlers{this};
    handlers.read("method", [](SliceInfo &) { return method_name(map().method()); });
    handlers.read("fallback", [](SliceInfo &) { return map().origin().fallback; });
    handlers.read("slices", [](SliceInfo &) { return map().slices(); });
    handlers.read("summary", [](SliceInfo &) { return summary(map()); });
    handlers.read("remeasure", [](SliceInfo &) {
        const std::optional<SliceMap> now = remeasure(Machine::real(), map());
        return now ? summary(*now).dump() : "null";
    });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel dpdk)
EXPORT_ELEMENT(SliceInfo)
ELEMENT_MT_SAFE(SliceInfo)
