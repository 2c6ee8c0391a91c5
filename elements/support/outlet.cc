#include "support/outlet.hh"

#include "port/port.hh"
#include "support/host.hh"

#include <algorithm>
#include <click/routervisitor.hh>
#include <rte_ether.h>
#include <utility>

namespace nearslice {
namespace {

bool has_one_source(Element *element) {
    ElementNeighborhoodTracker sources(element->router());
    element->router()->visit_upstream(element, -1, &sources);
    return sources.size() == 1;
}

} // namespace

Outlet::Outlet(Element *generator) : _router(generator->router()) {
    for (Element *element : elements_downstream({generator}))
        if (const auto port = element->cast("ToDPDKDevice") ? port_of(element) : std::nullopt) {
            _ports.push_back(*port);
            if (element == generator->output(0).element() && has_one_source(element))
                _adjacent = element;
        }
}

unsigned Outlet::mtu() const {
    unsigned least = 0;
    for (const uint16_t port : _ports) {
        const std::string driver = driver_of(port);
        if (!is_nic(port) && driver != "net_af_packet" && driver != "net_af_xdp")
            continue;
        unsigned mtu = RTE_ETHER_MTU;
        for (Element *device : all_devices(_router))
            if (port_of(device) == port)
                IntArg().parse(argument_of(device, "MTU"), mtu);
        least = least ? std::min(least, mtu) : mtu;
    }
    return least;
}

bool Outlet::has_nic() const {
    return std::any_of(_ports.begin(), _ports.end(), is_nic);
}

const char *Outlet::remedy_for_backpressure() const {
    if (!_adjacent)
        return "connect the output to one, and nothing else";
#if HAVE_IQUEUE
    return nullptr;
#else
    return "build FastClick without --disable-dpdk-softqueue"; // it drops what it cannot send
#endif
}

bool Outlet::only_reads() const {
    if (!_adjacent)
        return false;
    const std::string driver = driver_of(_ports.front());
    return is_nic(_ports.front()) || driver == "net_null" || driver == "net_pcap" ||
           driver == "net_af_packet" || driver == "net_tap";
}

bool Outlet::watch_links() {
    for (const uint16_t port : _ports)
        if (const std::string driver = driver_of(port); is_nic(port))
            _nics.emplace_back(port, port);
        else if (driver == "net_memif" || driver == "net_vhost")
            _connecting.push_back(port);
    return !_nics.empty() || !_connecting.empty();
}

std::optional<uint16_t> Outlet::port_without_link() const {
    for (const auto &[port, link] : _nics)
        if (!link.up())
            return port;
    const auto down = std::find_if_not(_connecting.begin(), _connecting.end(), link_is_up);
    return down == _connecting.end() ? std::nullopt : std::optional(*down);
}

bool Outlet::has_lost_link() const {
    return std::any_of(_nics.begin(), _nics.end(),
                       [](const auto &nic) { return !nic.second.up(); });
}

uint64_t Outlet::read(const char *handler) const {
    uint64_t number = 0;
    IntArg().parse(Router::handler(_adjacent, handler)->call_read(_adjacent), number);
    return number;
}

/// ToDPDKDevice has BLOCKING for this, but that never returns once a link has gone down.
uint64_t Outlet::backlog(uint64_t given, Count &count) const {
#if HAVE_IQUEUE
    _adjacent->run_timer(nullptr); // its timer's only work is to send
#endif
    const uint64_t done = read("count") + read("dropped");
    if (done < std::exchange(count.last, done))
        count.offset = given - done;
    return given - std::min(given, done + count.offset);
}

} // namespace nearslice
