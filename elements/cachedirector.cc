#include "cachedirector.hh"

#include "memory/rx_binding.hh"

#include <click/args.hh>
#include <click/router.hh>
#include <rte_ethdev.h>

CLICK_DECLS
using namespace nearslice;

int CacheDirector::configure(Vector<String> &conf, ErrorHandler *errh) {
    Args args(conf, this, errh);
    if (finish_configure(args.read_mp("DEVICE", _device), errh) < 0)
        return -1;
    if (!_device->cast("FromDPDKDevice"))
        return errh->error("DEVICE must be a FromDPDKDevice, and %s is a %s",
                           _device->name().c_str(), _device->class_name());
    if (router()->set_attachment("nearslice::CacheDirector " + _device->name(), this))
        return errh->error("%s has a CacheDirector already: remove one", _device->name().c_str());
    return 0;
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
        build_pools(held, rte_eth_dev_socket_id(_queues.port), "", errh);

        std::map<uint16_t, rte_mempool *> bindings;
        for (const auto &[queue, thread] : _queues.thread_by_queue) {
            rte_mempool *pool = bindings[queue] = queue_pool(queue);
            if (pool->size <= _queues.descriptors)
                throw InputError("SIZE ", pool->size, " cannot even fill a queue's ",
                                 _queues.descriptors, " descriptors: raise it or leave it out");
        }
        bind_rx_pools(_queues.port, _queues.descriptors, bindings);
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
    Handlers<CacheDirector>{this}.read("queues", [](CacheDirector &self) {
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
