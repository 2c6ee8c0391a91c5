#include "nicinfo.hh"

#include "port/port.hh"
#include "support/click_compat.hh"
#include "support/device_remarks.hh"

#include <click/dpdkdevice.hh>
#include <click/master.hh>
#include <utility>

CLICK_DECLS
using namespace nearslice;

namespace {

void say(const std::string &text) {
    click_chatter("NICInfo: %s", text.c_str());
}

/// Adds an argument to an element that is still to be configured, unless it has that keyword.
void give_default(Element *element, const char *keyword, const std::string &value) {
    if (!argument_of(element, keyword))
        element->router()->set_econfiguration(element->eindex(),
                                              element->configuration() +
                                                  to_click(concat("\n, ", keyword, ' ', value)));
}

} // namespace

int NICInfo::configure(Vector<String> &conf, ErrorHandler *errh) {
    if (Args(conf, this, errh).complete() < 0)
        return -1;
    return report_errors(errh, [&] {
        require_dpdk();
        size_t posted = 0;
        for (Element *element : router()->elements())
            if (const bool receives = element->cast("FromDPDKDevice");
                receives || element->cast("ToDPDKDevice"))
                posted += fit(element, receives);
        const size_t needed = (posted + DPDKDevice::MBUF_CACHE_SIZE * 3 / 2) * master()->nthreads();
        if (posted > 0 && static_cast<size_t>(DPDKDevice::DEFAULT_NB_MBUF) < needed)
            DPDKDevice::DEFAULT_NB_MBUF = static_cast<int>(rte_align32pow2(needed + 1) - 1);
    });
}

/// Returns how many descriptors each of a NIC's queues will have, or 0 for a virtual device.
size_t NICInfo::fit(Element *device, bool receives) {
    if (receives && !argument_of(device, "NUMA_NODE"))
        give_default(device, "NUMA", "false");
    const std::optional<uint16_t> port = port_of(device);
    rte_eth_dev_info nic{};
    if (!port || !is_nic(*port) || rte_eth_dev_info_get(*port, &nic) != 0)
        return 0;
    _nics[*port];
    if (receives && !nic.flow_type_rss_offloads)
        give_default(device, "MODE", "none");

    unsigned descriptors = receives ? nic.default_rxportconf.ring_size ?: DPDKDevice::DEF_DEV_RXDESC
                                    : nic.default_txportconf.ring_size ?: DPDKDevice::DEF_DEV_TXDESC;
    if (const unsigned least = (receives ? nic.rx_desc_lim : nic.tx_desc_lim).nb_min;
        descriptors < least)
        give_default(device, "NDESC", concat(least));
    IntArg().parse(argument_of(device, "NDESC"), descriptors);
    return descriptors;
}

int NICInfo::initialize(ErrorHandler *) {
    _news.initialize(this);
    if (!_nics.empty())
        _news.schedule_now(); // which is after the ports have started
    return 0;
}

void NICInfo::announce(uint16_t port) const {
    for (Element *device : all_devices(router())) {
        if (port_of(device) != port)
            continue;
        const RxQueues queues = rx_queues(device);
        const size_t count = queues.thread_by_queue.size();
        const int node = rte_eth_dev_socket_id(port);
        say(concat("port ", port, " is a ", driver_of(port), " NIC",
                   node < 0 ? "" : concat(" on NUMA node ", node), ", with ", count,
                   count == 1 ? " receive queue of " : " receive queues of ", queues.descriptors,
                   " descriptors."));
        for (const std::string &remark : numa_remarks(device))
            say(remark);
    }
}

void NICInfo::run_timer(Timer *) {
    for (auto &[port, nic] : _nics) {
        if (!nic.link) {
            announce(port);
            nic.link.emplace(port);
        }
        if (const bool up = nic.link->up(); std::exchange(nic.told_up, up) != up)
            say(concat("the link of port ", port, up ? " is up." : " is down."));
    }
    _news.reschedule_after_sec(1);
}

void NICInfo::add_handlers() {
    Handlers<NICInfo>{this}.read("link_losses", [](NICInfo &self) {
        unsigned losses = 0;
        for (const auto &[port, nic] : self._nics)
            losses += nic.link ? nic.link->losses() : 0;
        return losses;
    });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel dpdk)
EXPORT_ELEMENT(NICInfo)
ELEMENT_MT_SAFE(NICInfo)
