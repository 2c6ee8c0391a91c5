// `nearslice routes`, and the NIC rules of `nearslice metron`.
#include "base/error.hh"
#include "command.hh"
#include "net/headers.hh"
#include "router/offload.hh"
#include "router/routes_file.hh"
#include "trace/normaliser.hh"

#include <iostream>

namespace nearslice {
namespace {

std::vector<Route> read_and_warn(const Arguments &arguments) {
    RoutesFile file = read_or_generate_routes(arguments.text("routes"),
                                              arguments.get<unsigned>("route-count"), any_outputs);
    if (!file.warning.empty())
        warn(file.warning);
    return std::move(file.routes);
}

Destinations destinations_in(const CaptureFiles &trace) {
    NormaliserConfig config;
    config.keep_checksums = true;
    Normaliser frames(trace, config);
    Destinations destinations;
    for (TraceFrame frame{}; frames.next(frame);)
        if (const auto [type, ip_at] = ether_payload(frame.data, frame.bytes);
            type == ethertype_ipv4 && ip_at + sizeof(Ipv4Header) <= frame.captured)
            ++destinations[net32(reinterpret_cast<Ipv4Header *>(frame.data + ip_at)->destination)];
    if (destinations.empty())
        throw InputError("trace ", trace.name(),
                         " has no IPv4 packets to balance by: give another");
    return destinations;
}

} // namespace

void rules_command(const Arguments &arguments) {
    const std::vector<Route> routes = read_and_warn(arguments);
    const std::vector<std::string> trace = arguments.list("trace");
    const Destinations traffic = trace.empty() ? Destinations() : destinations_in(trace);
    const std::vector<unsigned> queues = arguments.list<unsigned>("queues");
    if (queues.empty())
        throw InputError("there are no queues: give at least one");
    Json rules = Json::array();
    for (const NicRule &rule :
         make_rules(routes, queues, traffic, arguments.get<uint64_t>("max-rules")))
        rules.push_back({{"content", rule.text()},
                         {"packets", rule.packets},
                         {"priority", rule.priority},
                         {"queue", rule.queue}});
    std::cout << Json{{"rules", rules}} << '\n';
}

void routes_command(const Arguments &arguments) {
    for (const Route &route : read_and_warn(arguments))
        std::cout << format_route(route) << '\n';
}

} // namespace nearslice
