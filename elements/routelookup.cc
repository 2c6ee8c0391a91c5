#include "routelookup.hh"

#include "base/text.hh"
#include "support/host.hh"

#include <click/args.hh>

CLICK_DECLS
using namespace nearslice;

namespace {

std::optional<Route> parse_inline_route(const String &argument, unsigned outputs) {
    const std::string text = from_click(argument);
    if (!text.empty() && isupper(static_cast<unsigned char>(text.front())))
        throw InputError("unknown keyword ", quote(split(text, " \t\n").front()),
                         ": the keywords are FILE and GENERATE");
    try {
        return parse_route(text, outputs);
    } catch (const InputError &error) {
        throw InputError("route ", quote(text), ": ", error.what());
    }
}

} // namespace

int RouteLookup::configure(Vector<String> &conf, ErrorHandler *errh) {
    String file;
    unsigned generate = 0;
    if (Args(this, errh)
            .bind(conf)
            .read("FILE", StringArg(), file)
            .read("GENERATE", generate)
            .consume() < 0)
        return -1;
    return report_errors(errh, [&] {
        std::vector<Route> routes;
        if (file)
            routes = read_routes(from_click(file), noutputs());
        for (const String &argument : conf)
            if (const std::optional<Route> route = parse_inline_route(argument, noutputs()))
                routes.push_back(*route);
        if (routes.empty() && generate == 0)
            throw InputError("there are no routes: list some, or give FILE or GENERATE");
        require_dpdk();
        _table.emplace(routes.empty() ? generate_routes(generate) : routes);
    });
}

void RouteLookup::process(int, PacketBurst &burst) {
    Hops hops;
    _table->lookup(burst, hops);
    for (unsigned i = 0, size = burst.size; i < size; ++i)
        burst.packet[i]->set_dst_ip_anno(
            IPAddress(hops[i].gateway ? hops[i].gateway : burst.ip[i]->destination));
    if (noutputs() == 1)
        emit(0, burst);
    else
        emit_by_output(burst, hops);
}

/// Sends one batch to each output that the burst uses, keeping the order within each.
void RouteLookup::emit_by_output(PacketBurst &burst, Hops &hops) {
    while (burst.size > 0) {
        const uint16_t output = hops[0].output;
        PacketBurst part;
        unsigned left = 0;
        for (unsigned i = 0; i < burst.size; ++i) {
            const bool taken = hops[i].output == output;
            PacketBurst &to = taken ? part : burst;
            const unsigned at = taken ? part.size++ : left++;
            to.packet[at] = burst.packet[i];
            to.verdict[at] = burst.verdict[i];
            if (!taken)
                hops[at] = hops[i];
        }
        burst.size = left;
        emit(output, part);
    }
}

void RouteLookup::add_handlers() {
    ChainElement::add_handlers();
    Handlers<RouteLookup>{this}.read("table", [](RouteLookup &self) {
        std::string lines;
        for (const Route &route : self._table->routes())
            lines += format_route(route) + '\n';
        return lines;
    });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel dpdk)
EXPORT_ELEMENT(RouteLookup)
ELEMENT_MT_SAFE(RouteLookup)
