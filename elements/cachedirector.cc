#include "cachedirector.hh"

#include "base/text_file.hh"
#include "pool/pool_report.hh"
#include "port/port.hh"
#include "port/rx_binding.hh"
#include "sliceinfo.hh"
#include "support/device_remarks.hh"

#include <click/args.hh>
#include <click/handlercall.hh>
#include <click/router.hh>
#include <set>

CLICK_DECLS
using namespace nearslice;

namespace {

String claim_on(const Element *device) {
    return "nearslice::CacheDirector " + device->name();
}

std::string flow_rules_file(Element *device) {
    return from_click(cp_unquote(argument_of(device, "FLOW_RULES_FILE")));
}

/// A port that stops may lose its rules, as mlx5's do, and FastClick would go on counting them.
void remove_flow_rules(Element *device) {
    if (!flow_rules_file(device).empty())
        HandlerCall::call_write(device, "rules_flush");
}

void restore_flow_rules(Element *device, ErrorHandler *errh) {
    const std::string path = flow_rules_file(device);
    if (!path.empty())
        for_each_line(path, {"file of flow rules", 64 << 20}, [&](std::string_view line) {
            const String rule = cp_uncomment(to_click(std::string(line.substr(0, line.find('#')))));
            if (rule && HandlerCall::call_write(device, "rule_add", rule, errh) < 0)
                throw InputError("the port refused this rule after its restart: apply the pool "
                                 "hook in patches/");
        });
}

} // namespace

int CacheDirector::configure(Vector<String> &conf, ErrorHandler *errh) {
    String drift = "auto";
    String cpus;
    Vector<String> lists;
    for (int i = 0; i < conf.size() && conf[i] && !is_keyword_argument(conf[i]); ++i)
        conf[i] = "DEVICE " + conf[i];
    Args args(conf, this, errh);
    args.read_all_with("DEVICE", AnyArg(), lists)
        .read("DRIFT", WordArg(), drift)
        .read("SECONDARY", _for_secondaries)
        .read("CPUS", AnyArg(), cpus);
    if (finish_configure(args, errh) < 0 || read_devices(lists, errh) < 0)
        return -1;
    return report_errors(errh, [&] {
        _request.drift = parse_drift(from_click(drift));
        read_cpus(from_click(cp_unquote(cpus)));
        for (Device &device : _devices)
            if ((device.port = port_of(device.element)))
                offer_rx_pools(*device.port,
                               [this, port = *device.port](uint16_t queue, uint16_t descriptors) {
                                   return answer_hook(port, queue, descriptors);
                               });
    });
}

/// Tells `PLACEMENT auto` from a list of devices whose names are in capitals.
bool CacheDirector::is_keyword_argument(String argument) const {
    const String first = cp_shift_spacevec(argument);
    return argument && !cp_element(first, this);
}

int CacheDirector::read_devices(const Vector<String> &lists, ErrorHandler *errh) {
    std::vector<Element *> elements;
    for (String names : lists)
        while (const String name = cp_shift_spacevec(names))
            if (!elements.emplace_back(cp_element(name, this)))
                return errh->error("%s is not an element: name a FromDPDKDevice, or write a "
                                   "placement after PLACEMENT",
                                   name.c_str());
    if (elements.empty() && (elements = all_devices(router())).empty())
        return errh->error("there is no FromDPDKDevice whose packets could be placed: add one");
    for (Element *element : elements) {
        if (!element->cast("FromDPDKDevice"))
            return errh->error("DEVICE must be a FromDPDKDevice, and %s is a %s",
                               element->name().c_str(), element->class_name());
        if (const void *claimant = router()->set_attachment(claim_on(element), this))
            return errh->error(claimant == this ? "%s is listed twice: name it once"
                                                : "%s has a CacheDirector already: remove one",
                               element->name().c_str());
        _devices.push_back({element});
    }
    return 0;
}

void CacheDirector::read_cpus(const std::string &text) {
    for (const std::string_view word : split(text, " \t\n,")) {
        const std::optional<uint32_t> cpu = parse_unsigned(word, CPU_SETSIZE - 1);
        if (!cpu)
            throw InputError(quote(word), " in CPUS is no CPU: list their numbers, like 2 3");
        const ScopedPin is_usable(*cpu);
        SliceInfo::also_measure(_secondary_cpus.emplace_back(*cpu));
        _for_secondaries = true;
    }
}

/// FastClick calls it from another element's initialisation, so errors wait for ours.
rte_mempool *CacheDirector::answer_hook(uint16_t port, uint16_t queue, uint16_t descriptors) {
    if (!_hooked) {
        _hooked = true;
        ContextErrorHandler errh(ErrorHandler::default_handler(),
                                 "While initializing %<%p{element}%>:", this);
        try {
            make_pools(descriptors, &errh);
        } catch (const std::exception &) {
            _failure = std::current_exception();
        }
    }
    for (const Device &device : _devices)
        if (!_failure && device.port == port && device.cpu_by_queue.count(queue))
            return pools().pool(device.cpu_by_queue.at(queue));
    return nullptr;
}

std::vector<Element *> CacheDirector::device_elements() const {
    std::vector<Element *> elements;
    for (const Device &device : _devices)
        elements.push_back(device.element);
    return elements;
}

/// Finds each queue's CPU, and whether a director can watch the polls there.
void CacheDirector::assign_cpus(ErrorHandler *errh) {
    size_t queues = 0;
    for (Device &device : _devices)
        queues += (device.queues = rx_queues(device.element)).thread_by_queue.size();
    if (!_secondary_cpus.empty() && _secondary_cpus.size() != queues)
        throw InputError("CPUS lists ", _secondary_cpus.size(), " and there are ", queues,
                         " queues: give one for each");

    std::set<unsigned> threads;
    std::set<unsigned> cpus;
    auto listed = _secondary_cpus.begin();
    for (Device &device : _devices) {
        for (const auto &[queue, thread] : device.queues.thread_by_queue) {
            device.cpu_by_queue[queue] =
                _secondary_cpus.empty() ? thread_cpus()[thread] : *listed++;
            threads.insert(thread);
            cpus.insert(device.cpu_by_queue[queue]);
        }
        if (driver_of(device.queues.port) == "net_af_xdp")
            _request.why_unwatched = "net_af_xdp keeps to the buffers that it starts with";
    }
    if (_for_secondaries) {
        _request.why_unwatched = "another process polls the queues";
    } else if (threads.size() > cpus.size()) {
        _request.why_unwatched = "threads share a CPU";
        errh->warning("threads share a CPU, so they share a pool, which can neither follow drift "
                      "nor try layouts: give each DPDK lcore one CPU of its own");
    }
}

/// A port that has not started may not know its number of descriptors yet, and is then taken to
/// have `min_descriptors`.
void CacheDirector::make_pools(uint16_t min_descriptors, ErrorHandler *errh) {
    constexpr size_t burst_in_hand = 256;
    constexpr size_t held_by_a_secondary = 6144; // a ToDPDKDevice, and our chain before it
    constexpr size_t sent_and_not_freed = 1024;
    assign_cpus(errh);
    std::map<unsigned, size_t> posted;
    for (const Device &device : _devices)
        for (const auto &[queue, cpu] : device.cpu_by_queue)
            posted[cpu] += std::max(device.queues.descriptors, min_descriptors);

    const size_t downstream =
        _for_secondaries ? held_by_a_secondary : mbufs_held_downstream(device_elements());
    std::map<unsigned, size_t> held;
    for (const auto &[cpu, descriptors] : posted) {
        held[cpu] = descriptors + burst_in_hand + downstream;
        _request.lap = std::max(_request.lap, descriptors + sent_and_not_freed);
    }
    build_pools(held, "", errh);
    for (const auto &[cpu, mbufs] : pools().request().mbufs_by_cpu)
        if (mbufs <= posted[cpu])
            throw InputError("SIZE ", mbufs, " cannot even fill a core's ", posted[cpu],
                             " descriptors: raise it or leave it out");
}

/// Several devices may poll one port, which restarts only once.
void CacheDirector::bind_pools(ErrorHandler *errh) const {
    std::map<uint16_t, std::map<uint16_t, rte_mempool *>> by_port;
    for (const Device &device : _devices)
        for (const auto &[queue, cpu] : device.cpu_by_queue)
            by_port[device.queues.port][queue] = pools().pool(cpu);
    for (const Device &device : _devices)
        remove_flow_rules(device.element);
    for (const Device &device : _devices)
        if (const auto port = by_port.extract(device.queues.port))
            bind_rx_pools(port.key(), {device.queues.descriptors, device.queues.tx_descriptors},
                          port.mapped());
    for (const Device &device : _devices)
        restore_flow_rules(device.element, errh);
}

int CacheDirector::initialize(ErrorHandler *errh) {
    return report_errors(errh, [&] {
        if (_failure)
            std::rethrow_exception(_failure);
        if (!_hooked) {
            make_pools(0, errh);
            bind_pools(errh);
        }
        for (const Device &device : _devices)
            for (const auto &[queue, cpu] : device.cpu_by_queue)
                if (Director *director = pools().director(cpu))
                    watch_rx_queue(device.queues.port, queue, *director);
        announce();
        _news.initialize(this);
        _news.schedule_after_sec(1);
    });
}

void CacheDirector::cleanup(CleanupStage) {
    for (const Device &device : _devices)
        if (device.port)
            offer_rx_pools(*device.port, nullptr);
}

void CacheDirector::say(const std::string &text) {
    click_chatter("CacheDirector: %s", text.c_str());
}

void CacheDirector::announce() {
    for (const Device &device : _devices) {
        const std::string name = from_click(device.element->name());
        const uint16_t port = device.queues.port;
        say(concat(name, " on port ", port, ": ", describe_pools(pools(), device.cpu_by_queue)));
        for (const std::string &remark : numa_remarks(device.element, _secondary_cpus))
            say(remark);
        if (copies_frames(port))
            say(concat(name, " is a ", driver_of(port),
                       " device, whose packets are written on the ",
                       "core that polls it. That hides placement."));
        for (const Element *element : handovers_downstream(device.element, device.queues))
            say(concat(element->name().c_str(), " hands packets from ", name, " to another core ",
                       "before their work is done. They are placed for the core that polls."));
    }
    // The first CacheDirector speaks for all.
    if (elements_of_class<CacheDirector>(router()).front() == this)
        for (const Element *element : all_devices(router()))
            if (!router()->attachment(claim_on(element)) &&
                !element->output(0).element()->cast("LatencyMeter"))
                say(concat(element->name().c_str(),
                           " is left unplaced, as no CacheDirector names it."));
    for (Element *element : elements_downstream(device_elements()))
        if (element->cast("NAPT"))
            _may_hand_over.push_back(element);
}

/// Says what the polling threads have found, as they must not print.
void CacheDirector::run_timer(Timer *) {
    for (const auto &[cpu, mbufs] : pools().request().mbufs_by_cpu) {
        if (!pools().has_trials() || pools().director(cpu)->trial()->standing().trials == 0)
            continue;
        const std::string choice = pools().placement(cpu).name();
        if (std::exchange(_told_choices[cpu], choice) != choice)
            say(concat("CPU ", cpu, " uses ", choice, ": ", describe_trial(pools(), cpu), '.'));
    }
    for (Element *&element : _may_hand_over)
        if (element && HandlerCall::call_read(element, "handed_over") != "0")
            say(concat(std::exchange(element, nullptr)->name().c_str(),
                       " hands packets to the core ",
                       "that owns their flow. They are placed for the core that polls."));
    _news.reschedule_after_sec(1);
}

rte_mempool *CacheDirector::queue_pool(unsigned queue) const {
    const Device &device = _devices.front();
    if (const auto found = device.cpu_by_queue.find(queue); found != device.cpu_by_queue.end())
        return pools().pool(found->second);
    throw InputError(device.element->name().c_str(), " does not poll queue ", queue,
                     ": it has queues ", device.cpu_by_queue.begin()->first, " to ",
                     device.cpu_by_queue.rbegin()->first);
}

std::string CacheDirector::queue_lines() const {
    std::string lines;
    for (const Device &device : _devices)
        for (const auto &[queue, cpu] : device.cpu_by_queue)
            lines += concat("queue ", queue, " thread ", device.queues.thread_by_queue.at(queue),
                            " cpu ", cpu, " pool ", pools().pool(cpu)->name,
                            _devices.size() > 1 ? concat(" device ", device.element->name().c_str())
                                                : "",
                            '\n');
    return lines;
}

void CacheDirector::add_handlers() {
    PoolOwner::add_handlers();
    const Handlers<CacheDirector> handlers{this};
    handlers.read("trials", [](CacheDirector &self) { return trial_lines(self.pools()); });
    handlers.write("pin", [](CacheDirector &self, const String &text) {
        self.pools().pin(from_click(cp_unquote(text)));
    });
    handlers.write("move", [](CacheDirector &self, const String &text) {
        self.pools().move_to(Placement::parse("slices " + from_click(text)));
    });
    handlers.read("moves", [](CacheDirector &self) {
        uint64_t moves = 0;
        for (const auto &core : self.pools().request().mbufs_by_cpu)
            moves += self.pools().moves(core.first);
        return concat(moves);
    });
    handlers.read("drift", [](CacheDirector &self) {
        const std::string &reason = self.pools().why_fixed();
        return reason.empty() ? "following" : "not following: " + reason;
    });
    handlers.read("binding", [](CacheDirector &self) {
        return self._hooked ? "before the port started" : "by restarting the port";
    });
    handlers.read("queues", [](CacheDirector &self) { return self.queue_lines(); });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel dpdk)
EXPORT_ELEMENT(CacheDirector)
ELEMENT_MT_SAFE(CacheDirector)
