#include "cachedirector.hh"

#include "memory/rx_binding.hh"

#include <click/args.hh>
#include <click/router.hh>
#include <set>

CLICK_DECLS
using namespace nearslice;

int CacheDirector::configure(Vector<String> &conf, ErrorHandler *errh) {
    String drift = "auto";
    Args args(conf, this, errh);
    if (finish_configure(args.read_mp("DEVICE", _device).read("DRIFT", WordArg(), drift), errh) < 0)
        return -1;
    if (!_device->cast("FromDPDKDevice"))
        return errh->error("DEVICE must be a FromDPDKDevice, and %s is a %s",
                           _device->name().c_str(), _device->class_name());
    if (router()->set_attachment("nearslice::CacheDirector " + _device->name(), this))
        return errh->error("%s has a CacheDirector already: remove one", _device->name().c_str());
    return report_errors(errh, [&] { set_drift(parse_drift(from_click(drift))); });
}

int CacheDirector::initialize(ErrorHandler *errh) {
    return report_errors(errh, [&] {
        constexpr size_t burst_in_hand = 256;
        _queues = rx_queues(_device);
        const std::vector<unsigned> cpus = thread_cpus();
        const size_t downstream = mbufs_held_downstream(_device);

        std::map<unsigned, size_t> held;
        for (const auto &[queue, thread] : _queues.thread_by_queue)
            held.try_emplace(cpus[thread], burst_in_hand + downstream).first->second +=
                _queues.descriptors;
        std::set<unsigned> threads;
        for (const auto &[queue, thread] : _queues.thread_by_queue)
            threads.insert(thread);
        if (threads.size() > held.size()) { // a follower is for one thread
            errh->warning("threads share a CPU, so they share a pool and it cannot follow drift: "
                          "give each DPDK lcore one CPU of its own");
            set_drift(Drift::off);
        }
        build_pools(held, "", errh);

        std::map<uint16_t, rte_mempool *> bindings;
        for (const auto &[queue, thread] : _queues.thread_by_queue) {
            rte_mempool *pool = bindings[queue] = queue_pool(queue);
            if (pool->size <= _queues.descriptors)
                throw InputError("SIZE ", pool->size, " cannot even fill a queue's ",
                                 _queues.descriptors, " descriptors: raise it or leave it out");
        }
        bind_rx_pools(_queues.port, _queues.descriptors, bindings);
        for (const auto &[queue, thread] : _queues.thread_by_queue)
            if (DriftFollower *follower = pools().follower(cpus[thread]))
                follow_rx_queue(_queues.port, queue, *follower);
    });
}

rte_mempool *CacheDirector::queue_pool(unsigned queue) const {
    for (const auto &[number, thread] : _queues.thread_by_queue)
        if (number == queue)
            return pools().pool(thread_cpus()[thread]);
    throw InputError(_device->name().c_str(), " does not poll queue ", queue, ": it has queues ",
                     _queues.thread_by_queue.begin()->first, " to ",
                     _queues.thread_by_queue.rbegin()->first);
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
            pools.aim(core.first).move_to(listed.slices(pools.map().order(core.first)));
    });
    handlers.read("moves", [](CacheDirector &self) {
        uint64_t moves = 0;
        for (const auto &core : self.pools().request().mbufs_by_cpu)
            moves += self.pools().aim(core.first).moves();
        return concat(moves);
    });
    handlers.read("drift", [](CacheDirector &self) {
        const std::string &obstacle = self.pools().why_fixed();
        return obstacle.empty() ? "following" : "not following: " + obstacle;
    });
    handlers.read("queues", [](CacheDirector &self) {
        std::string lines;
        for (const auto &[queue, thread] : self._queues.thread_by_queue)
            lines += concat("queue ", queue, " thread ", thread, " cpu ", thread_cpus()[thread],
                            " pool ", self.queue_pool(queue)->name, '\n');
        return lines;
    });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel dpdk)
EXPORT_ELEMENT(CacheDirector)
ELEMENT_MT_SAFE(CacheDirector)
