#include "chain/routes.hh"
#include "base/error.hh"
#include "chain/offload.hh"
#include "commands.hh"
#include "trace/normaliser.hh"

#include <iostream>
#include <nlohmann/json.hpp>

namespace nearslice {
namespace {

std::vector<Route> read_and_warn(const std::string &path) {
    RoutesFile file = routes_or_default(path, any_outputs);
    if (!file.warning.empty())
        std::cerr << "nearslice: warning: " << file.warning << '\n';
    return std::move(file.routes);
}

Destinations destinations_in(const std::string &trace) {
    NormalForm form;
    form.keep_checksums = true;
    Normaliser frames(trace, form);
    Destinations destinations;
    for (NormalFrame frame{}; frames.next(frame);)
        if (const auto [type, ip_at] = ether_payload(frame.data, frame.bytes);
            type == ethertype_ipv4 && ip_at + sizeof(Ipv4Header) <= frame.captured)
            ++destinations[net32(reinterpret_cast<Ipv4Header *>(frame.data + ip_at)->destination)];
    if (destinations.empty())
        throw InputError("trace ", trace, " has no IPv4 packets to balance by: give another");
    return destinations;
}

} // namespace

void rules_command(const RuleOptions &options) {
    const std::vector<Route> routes = read_and_warn(options.routes);
    const Destinations traffic =
        options.trace.empty() ? Destinations() : destinations_in(options.trace);
    nlohmann::json rules = nlohmann::json::array();
    for (const NicRule &rule : make_rules(routes, options.queues, traffic, options.most_rules))
        rules.push_back({{"content", rule.text()},
                         {"queue", rule.queue},
                         {"priority", rule.priority},
                         {"packets", rule.packets}});
    std::cout << nlohmann::json{{"rules", rules}} << '\n';
}

void routes_command(const std::string &path) {
    for (const Route &route : read_and_warn(path))
        std::cout << format_route(route) << '\n';
}

} // namespace nearslice
