#include "base/clock.hh"
#include "chain/routes.hh"
#include "commands.hh"
#include "loadgen/pacer.hh"
#include "loadgen/replay_trace.hh"
#include "slice/placement.hh"
#include "slice/selection.hh"
#include "summary/summary.hh"

#include <iostream>
#include <nlohmann/json.hpp>

namespace nearslice {

void plan_command(const ReplayOptions &options, const std::vector<std::string> &placements) {
    Json names = Json::array();
    for (const std::string &placement : placements)
        names.push_back(Placement::parse(placement).name());
    if (!options.profile.empty())
        load_profile_for(Machine::real(), options.profile);
    const RoutesFile routes = routes_or_default(options.routes, 1);
    const TraceFacts facts = ReplayTrace::survey(options.trace, options.plan);
    const double pass_ns = Pacer(options.plan, facts).length_ns(facts.pass_length);
    const Json plan = {{"trace", summary(facts)},
                       {"placements", names},
                       {"routes", routes.routes.size()},
                       {"routes_warning", routes.warning},
                       {"flat_out", options.plan.rate.unit == Rate::Unit::flat_out},
                       {"pass_seconds", pass_ns / ns_per_second}};
    std::cout << plan.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
}

} // namespace nearslice
