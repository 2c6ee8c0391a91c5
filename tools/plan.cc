#include "base/clock.hh"
#include "chain/routes.hh"
#include "commands.hh"
#include "loadgen/replayer.hh"
#include "memory/placement.hh"
#include "slice/selection.hh"
#include "summary/summary.hh"
#include "trace/census.hh"

#include <iostream>
#include <nlohmann/json.hpp>

namespace nearslice {

void plan_command(const ReplayOptions &options, const std::vector<std::string> &placements) {
    Json names = Json::array();
    for (const std::string &placement : placements)
        names.push_back(Placement::parse(placement).name());
    if (!options.profile.empty())
        load_profile_for(Machine::real(), options.profile);
    const Rate rate = parse_rate(options.rate);
    const size_t routes = routes_or_default(options.routes, 1).size();
    const ReplayTrace trace(options.trace);
    Json described = summary(trace);
    described["synthetic"] = take_census(options.trace).synthetic;
    const Json plan = {{"trace", described},
                       {"placements", names},
                       {"routes", routes},
                       {"flat_out", rate.unit == Rate::Unit::flat_out},
                       {"pass_seconds", pass_ns(trace, rate) / ns_per_second}};
    std::cout << plan.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
}

} // namespace nearslice
