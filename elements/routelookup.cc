#include "routelookup.hh"

#include "base/text.hh"
#include "net/address.hh"
#include "support/host.hh"

#include <click/args.hh>

CLICK_DECLS
using namespace nearslice;

namespace {

std::optional<Route> parse_inline_route(const String &argument, unsigned outputs) {
    const std::string text = from_click(argument);
    if (!text.empty() && isupper(static_cast<unsigned char>(text.front())))
        throw InputError("unknown keyword ", quote(split(text, " \t\n").front()),
                         ": the keywords are FILE, GENERATE, SPARE and UNROUTED");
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
    uint32_t spare = RouteTable::default_spare;
    int unrouted = -1;
    if (Args(this, errh)
            .bind(conf)
            .read("FILE", StringArg(), file)
            .read("GENERATE", generate)
            .read("SPARE", spare)
            .read("UNROUTED", unrouted)
            .consume() < 0)
        return -1;
    if (unrouted >= noutputs())
        return errh->error("UNROUTED %d is not connected: the highest output is %d", unrouted,
                           noutputs() - 1);
    if (unrouted >= 0)
        divert(bit(Verdict::no_route), unrouted);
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
        _table.emplace(routes.empty() ? generate_routes(generate) : routes, spare);
    });
}

void RouteLookup::push_batch(int, PacketBatch *batch) {
    for_each_burst<false>(batch, [&](Burst &burst, Links links) {
        Hops hops;
        _table->lookup(burst, hops);
        uint32_t differences = 0;
        for (unsigned i = 0, size = burst.size; i < size; ++i) {
            packet_of(burst, i)->set_dst_ip_anno(IPAddress(hops[i].gateway));
            differences |= hops[i].output ^ hops[0].output;
        }
        if (differences)
            emit_by_output(burst, hops);
        else if (burst.size > 0)
            emit(hops[0].output, burst, links);
    });
}

/// Sends one batch to each output that the burst uses, keeping the order within each.
void RouteLookup::emit_by_output(Burst &burst, const Hops &hops) {
    for (uint64_t left = UINT64_MAX >> (64 - burst.size); left;) {
        const uint32_t output = hops[__builtin_ctzll(left)].output;
        Burst part;
        for (uint64_t rest = left; rest; rest &= rest - 1)
            if (const unsigned i = __builtin_ctzll(rest); hops[i].output == output) {
                part.handle[part.size] = burst.handle[i];
                part.judge(part.size++, burst.verdict[i]);
                left &= ~(uint64_t{1} << i);
            }
        emit(output, part, Links::broken);
    }
}

Route RouteLookup::parse_written(const String &text) const {
    const std::optional<Route> route = parse_route(from_click(text), noutputs());
    if (!route)
        throw InputError("there is no route in that: write one like 192.0.2.0/24");
    return *route;
}

void RouteLookup::add_handlers() {
    ChainElement::add_handlers();
    const Handlers<RouteLookup> handlers{this};
    handlers.read("routes", [](RouteLookup &self) { return concat(self._table->size()); });
    handlers.read("table", [](RouteLookup &self) {
        std::string lines;
        for (const Route &route : self._table->routes())
            lines += format_route(route) + '\n';
        return lines;
    });
    handlers.query("lookup", [](RouteLookup &self, const String &text) {
        const std::optional<uint32_t> address = parse_address(from_click(text));
        if (!address)
            throw InputError(quote(from_click(text)),
                             " is not an address: write it like 192.0.2.1");
        const NextHop hop = self._table->lookup(*address);
        if (hop.output == Route::nowhere)
            return std::string("-1");
        return concat(hop.output, hop.gateway ? " " + format_address(net32(hop.gateway)) : "");
    });
    handlers.write("add", [](RouteLookup &self, const String &text) {
        self._table->add(self.parse_written(text), false);
    });
    handlers.write("set", [](RouteLookup &self, const String &text) {
        self._table->add(self.parse_written(text), true);
    });
    handlers.write("remove", [](RouteLookup &self, const String &text) {
        self._table->remove(self.parse_written(text));
    });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel dpdk)
EXPORT_ELEMENT(RouteLookup)
ELEMENT_MT_SAFE(RouteLookup)
