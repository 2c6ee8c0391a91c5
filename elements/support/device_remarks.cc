#include "support/device_remarks.hh"

#include "port/port.hh"

#include <algorithm>
#include <click/bitvector.hh>
#include <rte_ethdev.h>
#include <set>

namespace nearslice {
namespace {

bool only_passes_on(Element *element) {
    constexpr std::array classes = {"ToDPDKDevice", "ToDPDKRing", "Discard",       "Storage",
                                    "Counter",      "CounterMP",  "AverageCounter"};
    return std::any_of(classes.begin(), classes.end(),
                       [&](const char *name) { return element->cast(name); });
}

/// Returns whether work is done between a queue and the element that pulls from it.
bool pulls_through_work(Element *puller) {
    for (Element *element = puller; element->ninputs() > 0 && element->input_is_pull(0);)
        if (!only_passes_on(element = element->input(0).element()))
            return true;
    return false;
}

} // namespace

std::vector<std::string> numa_remarks(Element *device,
                                      const std::vector<unsigned> &secondary_cpus) {
    const Topology topology;
    if (!topology.has_several_nodes() ||
        device->router()->set_attachment("nearslice::numa_remarks " + device->name(), device))
        return {};
    const RxQueues queues = rx_queues(device);
    const std::vector<unsigned> cpus = thread_cpus();
    const int node = is_nic(queues.port) ? rte_eth_dev_socket_id(queues.port) : -1;
    std::set<unsigned> polling;
    for (const auto &[queue, thread] : queues.thread_by_queue)
        polling.insert(cpus[thread]);
    if (!secondary_cpus.empty())
        polling = {secondary_cpus.begin(), secondary_cpus.end()};
    std::vector<unsigned> far;
    std::copy_if(polling.begin(), polling.end(), std::back_inserter(far),
                 [&](unsigned cpu) { return node >= 0 && topology.node_of(cpu) != node; });

    std::vector<std::string> remarks;
    const std::string name = from_click(device->name());
    if (!far.empty())
        remarks.push_back(concat("warning: port ", queues.port, " is on NUMA node ", node, ", and ",
                                 name, " polls it from another, on CPU ", format_cpu_list(far),
                                 ". Its packets arrive in the other socket's cache: give ",
                                 secondary_cpus.empty() ? "-l" : "the secondaries",
                                 " the CPUs of node ", node, '.'));
    constexpr std::array choices = {"NUMA",      "NUMA_NODE", "MAXTHREADS",
                                    "MAXQUEUES", "N_QUEUES",  "QUEUE"};
    if (polling.size() < cpus.size() / all_devices(device->router()).size() &&
        std::none_of(choices.begin(), choices.end(),
                     [&](const char *keyword) { return argument_of(device, keyword).length(); }))
        remarks.push_back(concat("warning: only ", polling.size(), " of ", cpus.size(),
                                 " threads poll ", name,
                                 ", as FastClick misjudges their NUMA "
                                 "nodes: add a NICInfo, or give it NUMA false."));
    return remarks;
}

/// net_null writes nothing unless it is told to copy, but its headers stay in the core's caches
/// too.
bool copies_frames(uint16_t port) {
    constexpr std::array<std::string_view, 5> copying = {"net_pcap", "net_null", "net_tap",
                                                         "net_af_packet", "net_vhost"};
    const std::string driver = driver_of(port);
    if (driver != "net_memif")
        return std::find(copying.begin(), copying.end(), driver) != copying.end();
    return device_arguments(port).find("zero-copy=yes") == std::string::npos;
}

/// A Pipeliner, or an element that ends a pull path, names the thread that takes the packets on.
std::vector<Element *> handovers_downstream(Element *device, const RxQueues &queues) {
    std::vector<Element *> handovers;
    for (Element *element : elements_downstream({device})) {
        const bool is_sink = element->noutputs() == 0;
        if (!element->cast("Pipeliner") &&
            !(element->input_is_pull(0) && (is_sink || element->output_is_push(0))))
            continue;
        Bitvector takers(click_nthreads);
        if (is_sink)
            takers[element->router()->home_thread_id(element)] = true;
        else
            element->get_spawning_threads(takers, true, 0);
        const auto stays = [&](const auto &queue) { return takers[queue.second]; };
        const std::vector<Element *> later = elements_downstream({element});
        if (!std::all_of(queues.thread_by_queue.begin(), queues.thread_by_queue.end(), stays) &&
            (pulls_through_work(element) ||
             !std::all_of(later.begin(), later.end(), only_passes_on)))
            handovers.push_back(element);
    }
    return handovers;
}

} // namespace nearslice
