#include "cachedirector.hh"

#include "base/text.hh"
#include "pool/rx_binding.hh"
#include "sliceinfo.hh"

#include <click/args.hh>
#include <click/router.hh>
#include <set>

CLICK_DECLS
using namespace nearslice;

int CacheDirector::configure(Vector<String> &conf, ErrorHandler *errh) {
    String drift = "auto";
    String cpus;
    Args args(conf, this, errh);
    args.read_mp("DEVICE", _device)
        .read("DRIFT", WordArg(), drift)
        .read("SECONDARY", _request.for_secondaries)
        .read("CPUS", AnyArg(), cpus);
    if (finish_configure(args, errh) < 0)
        return -1;
    if (!_device->cast("FromDPDKDevice"))
        return errh->error("DEVICE must be a FromDPDKDevice, and %s is a %s",
                           _device->name().c_str(), _device->class_name());
    if (router()->set_attachment("nearslice::CacheDirector " + _device->name(), this))
        return errh->error("%s has a CacheDirector already: remove one", _device->name().c_str());
    return report_errors(errh, [&] {
        _request.drift = parse_drift(from_click(drift));
        read_cpus(from_click(cp_unquote(cpus)));
        if ((_port = port_of(_device)))
            offer_rx_pools(*_port, [this](uint16_t queue, uint16_t descriptors) {
                return answer_hook(queue, descriptors);
            });
    });
}

void CacheDirector::read_cpus(const std::string &text) {
    for (const std::string_view word : split(text, " \t\n,")) {
        const std::optional<uint32_t> cpu = parse_unsigned(word, CPU_SETSIZE - 1);
        if (!cpu)
            throw InputError(quote(word), " in CPUS is no CPU: list their numbers, like 2 3");
        const ScopedPin is_usable(*cpu);
        SliceInfo::also_measure(_secondary_cpus.emplace_back(*cpu));
        _request.for_secondaries = true;
    }
}

/// FastClick calls it from another element's initialisation, so errors wait for ours.
rte_mempool *CacheDirector::answer_hook(uint16_t queue, uint16_t descriptors) {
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
    return !_failure && _cpu_by_queue.count(queue) ? queue_pool(queue) : nullptr;
}

void CacheDirector::make_pools(uint16_t descriptors, ErrorHandler *errh) {
    constexpr size_t burst_in_hand = 256;
    constexpr size_t held_by_a_secondary = 6144; // a ToDPDKDevice, and our chain before it
    _queues = rx_queues(_device);
    if (!_secondary_cpus.empty() && _secondary_cpus.size() != _queues.thread_by_queue.size())
        throw InputError("CPUS lists ", _secondary_cpus.size(), " and ", _device->name().c_str(),
                         " has ", _queues.thread_by_queue.size(), " queues: give one for each");
    const size_t downstream =
        _request.for_secondaries ? held_by_a_secondary : mbufs_held_downstream(_device);

    std::map<unsigned, size_t> held;
    std::set<unsigned> threads;
    for (const auto &[queue, thread] : _queues.thread_by_queue) {
        const unsigned cpu =
            _secondary_cpus.empty() ? thread_cpus()[thread] : _secondary_cpus[_cpu_by_queue.size()];
        _cpu_by_queue[queue] = cpu;
        held.try_emplace(cpu, burst_in_hand + downstream).first->second += descriptors;
        threads.insert(thread);
    }
    if (threads.size() > held.size() && !_request.for_secondaries) { // a follower has one thread
        errh->warning("threads share a CPU, so they share a pool and it cannot follow drift: "
                      "give each DPDK lcore one CPU of its own");
        _request.drift = Drift::off;
    }
    build_pools(held, "", errh);
    for (const auto &[cpu, mbufs] : pools().request().mbufs_by_cpu)
        if (mbufs <= descriptors)
            throw InputError("SIZE ", mbufs, " cannot even fill a queue's ", descriptors,
                             " descriptors: raise it or leave it out");
}

int CacheDirector::initialize(ErrorHandler *errh) {
    return report_errors(errh, [&] {
        if (_failure)
            std::rethrow_exception(_failure);
        if (!_hooked) {
            make_pools(rx_queues(_device).descriptors, errh);
            std::map<uint16_t, rte_mempool *> bindings;
            for (const auto &[queue, cpu] : _cpu_by_queue)
                bindings[queue] = pools().pool(cpu);
            bind_rx_pools(_queues.port, _queues.descriptors, bindings);
        }
        for (const auto &[queue, cpu] : _cpu_by_queue)
            if (DriftFollower *follower = pools().follower(cpu))
                follow_rx_queue(_queues.port, queue, *follower);
    });
}

void CacheDirector::cleanup(CleanupStage) {
    if (_port)
        offer_rx_pools(*_port, nullptr);
}

rte_mempool *CacheDirector::queue_pool(unsigned queue) const {
    if (const auto found = _cpu_by_queue.find(queue); found != _cpu_by_queue.end())
        return pools().pool(found->second);
    throw InputError(_device->name().c_str(), " does not poll queue ", queue, ": it has queues ",
                     _cpu_by_queue.begin()->first, " to ", _cpu_by_queue.rbegin()->first);
}

void CacheDirector::add_handlers() {
    PoolOwner::add_handlers();
    const Handlers<CacheDirector> handlers{this};
    handlers.write("move", [](CacheDirector &self, const String &text) {
        const PoolSet &pools = self.pools();
        if (!pools.why_fixed().empty())
            throw InputError("only pools that follow drift can move, and ", pools.why_fixed());
        const Placement listed = Placement::parse("slices " + from_click(text));
        for (const auto &core : pools.request().mbufs_by_cpu)
            pools.target(core.first).move_to(listed.slices(pools.map().order(core.first)));
    });
    handlers.read("moves", [](CacheDirector &self) {
        uint64_t moves = 0;
        for (const auto &core : self.pools().request().mbufs_by_cpu)
            moves += self.pools().target(core.first).moves();
        return concat(moves);
    });
    handlers.read("drift", [](CacheDirector &self) {
        const std::string &reason = self.pools().why_fixed();
        return reason.empty() ? "following" : "not following: " + reason;
    });
    handlers.read("binding", [](CacheDirector &self) {
        return self._hooked ? "before the port started" : "by restarting the port";
    });
    handlers.read("queues", [](CacheDirector &self) {
        std::string lines;
        for (const auto &[queue, thread] : self._queues.thread_by_queue)
            lines += concat("queue ", queue, " thread ", thread, " cpu ", self._cpu_by_queue[queue],
                            " pool ", self.queue_pool(queue)->name, '\n');
        return lines;
    });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel dpdk)
EXPORT_ELEMENT(CacheDirector)
ELEMENT_MT_SAFE(CacheDirector)
