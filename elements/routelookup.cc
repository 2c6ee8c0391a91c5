#include "routelookup.hh"

#include "base/text.hh"
#include "port/port.hh"
#include "queuepoller.hh"
#include "router/offload.hh"
#include "router/routes_file.hh"
#include "support/host.hh"

#include <click/args.hh>

CLICK_DECLS
using namespace nearslice;

namespace {

std::optional<Route> parse_inline_route(const String &argument, unsigned outputs) {
    const std::string text = from_click(argument);
    if (has_keyword(argument))
        throw InputError("unknown keyword ", quote(split(text, " \t\n").front()),
                         ": the keywords are FILE, GENERATE, SPARE, UNROUTED and MARKS");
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
    String marks = "auto";
    if (Args(this, errh)
            .bind(conf)
            .read("FILE", StringArg(), file)
            .read("GENERATE", generate)
            .read("SPARE", spare)
            .read("UNROUTED", unrouted)
            .read("MARKS", WordArg(), marks)
            .consume() < 0)
        return -1;
    if (marks.lower() != "auto" && !BoolArg().parse(marks.lower(), _wants_marks.emplace()))
        return errh->error("MARKS %<%s%> is no choice: give true, false or auto", marks.c_str());
    if (unrouted >= noutputs())
        return errh->error("UNROUTED %d is not connected: the highest output is %d", unrouted,
                           noutputs() - 1);
    if (unrouted >= 0)
        divert(bit(Verdict::no_route), unrouted);
    return report_errors(errh, [&] {
        std::vector<Route> routes;
        if (file) {
            RoutesFile read = read_routes(from_click(file), noutputs());
            routes = std::move(read.routes);
            if (!read.warning.empty())
                errh->warning("%s", read.warning.c_str());
        }
        for (const String &argument : conf)
            if (const std::optional<Route> route = parse_inline_route(argument, noutputs()))
                routes.push_back(*route);
        if (routes.empty() && generate == 0)
            throw InputError("there are no routes: list some, or give FILE or GENERATE");
        require_dpdk();
        _table.emplace(routes.empty() ? generate_routes(generate) : routes, spare);
    });
}

int RouteLookup::initialize(ErrorHandler *errh) {
    _why_no_marks = "no DPDK port is upstream";
    std::vector<uint16_t> ports;
    for (Element *device : devices_upstream(this, 0))
        if (const std::optional<uint16_t> port = port_of(device))
            ports.push_back(*port);
    for (const QueuePoller *poller : elements_of_class<QueuePoller>(router()))
        ports.push_back(poller->port());
    for (const uint16_t port : ports)
        if (!_why_no_marks.empty())
            _why_no_marks = why_no_marks(driver_of(port));
    _reads_marks = _wants_marks.value_or(_why_no_marks.empty());
    if (_reads_marks && !_why_no_marks.empty())
        errh->warning("falling back to lookups: %s", _why_no_marks.c_str());
    return BurstElement::initialize(errh);
}

RouteLookup::Offloaded RouteLookup::offloaded() const {
    Offloaded sum;
    for (unsigned thread = 0; thread < _offloaded.weight(); ++thread) {
        sum.packets += _offloaded.get_value(thread).packets;
        sum.marked += _offloaded.get_value(thread).marked;
    }
    return sum;
}

std::string RouteLookup::offload_state() const {
    const auto [bursts, packets, marked] = offloaded();
    if (_wants_marks == false)
        return "off";
    if (_marks_were_wrong)
        return "fell back to lookups: a mark contradicted the routes";
    if (_reads_marks && !_table->unchanged())
        return "fell back to lookups: the routes have changed, so marks are out of date";
    if (marked == 0 && (packets > 0 || !_why_no_marks.empty()))
        return "fell back to lookups: " +
               (_why_no_marks.empty() ? "no packet had a mark of this table's" : _why_no_marks);
    return concat(marked, " of ", packets, " packets routed by their marks");
}

/// Returns false, and gives marks up, if a sample shows that the NIC does not keep to the rules.
bool RouteLookup::route_by_marks(Burst &burst, Hops &hops) {
    constexpr uint64_t all_checked = 1024; // bursts
    constexpr uint64_t sample_stride = 64;
    Burst::Column<uint32_t> marks;
    read_marks(burst, marks);
    Offloaded &own = *_offloaded;
    if ((++own.bursts <= all_checked || own.bursts % sample_stride == 0) &&
        !_table->marks_agree(burst, marks)) {
        _reads_marks = false;
        if (!_marks_were_wrong.exchange(true))
            click_chatter("%s: warning: falling back to lookups, as a NIC's mark contradicts the "
                          "routes",
                          name().c_str());
        return false;
    }
    own.marked += _table->lookup(burst, marks, hops);
    own.packets += burst.size;
    return true;
}

void RouteLookup::push_burst(int, Burst &burst, Condition condition) {
    Hops hops;
    if (!_reads_marks.load(std::memory_order_relaxed) || !route_by_marks(burst, hops))
        _table->lookup(burst, hops);
    uint32_t differences = 0;
    uint32_t any_ipv6 = 0;
    for (unsigned i = 0, size = burst.size; i < size; ++i) {
        packet_of(burst, i)->set_dst_ip_anno(IPAddress(hops[i].gateway));
        differences |= hops[i].output ^ hops[0].output;
        any_ipv6 |= hops[i].is_ipv6;
    }
    if (unlikely(any_ipv6))
        annotate_ipv6_hops(burst, hops);
    if (differences)
        emit_by_output(burst, hops, condition);
    else if (burst.size > 0)
        emit(hops[0].output, burst, condition);
}

void RouteLookup::annotate_ipv6_hops(const Burst &burst, const Hops &hops) const {
    for (unsigned i = 0; i < burst.size; ++i) {
        if (!hops[i].is_ipv6)
            continue;
        const IpAddress gateway = _table->gateway_of(hops[i]);
        const bool on_link = gateway.is_unspecified() && burst.ip[i]->version() == 6;
        annotate_ipv6_destination(packet_of(burst, i),
                                  on_link ? burst.ipv6(i)->destination : gateway.ipv6());
    }
}

/// Sends one batch to each output that the burst uses, keeping the order within each.
void RouteLookup::emit_by_output(const Burst &burst, const Hops &hops, Condition condition) {
    for (Positions left = burst.all(); left;) {
        const uint32_t output = hops[__builtin_ctzll(left)].output;
        Positions chosen = 0;
        for_each_position(left,
                          [&](unsigned i) { chosen |= Positions{hops[i].output == output} << i; });
        emit(output, burst, chosen, condition);
        left &= ~chosen;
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
    handlers.read("routes", [](RouteLookup &self) { return self._table->size(); });
    handlers.read("marked", [](RouteLookup &self) { return self.offloaded().marked; });
    handlers.read("offload", [](RouteLookup &self) { return self.offload_state(); });
    handlers.read("table", [](RouteLookup &self) {
        std::string lines;
        for (const Route &route : self._table->routes())
            lines += format_route(route) + '\n';
        return lines;
    });
    handlers.query("lookup", [](RouteLookup &self, const String &text) {
        const std::optional<IpAddress> address = IpAddress::parse(from_click(text));
        if (!address)
            throw InputError(quote(from_click(text)),
                             " is not an address: write it like 192.0.2.1");
        const NextHop hop = self._table->lookup(*address);
        if (hop.output == Route::nowhere)
            return std::string("-1");
        const IpAddress gateway = self._table->gateway_of(hop);
        return concat(hop.output, gateway.is_unspecified() ? "" : " " + gateway.text());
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
