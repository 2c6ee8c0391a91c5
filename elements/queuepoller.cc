#include "queuepoller.hh"

#include "pool/dpdk_compat.hh"
#include "support/host.hh"
#include "support/thread_load.hh"

#include <click/standard/scheduleinfo.hh>
#include <utility>

CLICK_DECLS
using namespace nearslice;

namespace {

/// DPDK takes 150 KiB of shared memory for each process's services, which FastClick never frees. So
/// a secondary that has none gives that back. No other thread may be running yet.
void free_unused_services() {
    static bool done = false;
    if (!std::exchange(done, true) && rte_eal_process_type() == RTE_PROC_SECONDARY &&
        rte_service_get_count() == 0 && rte_service_lcore_count() == 0)
        rte_service_finalize();
}

} // namespace

int QueuePoller::configure(Vector<String> &conf, ErrorHandler *errh) {
    int queue = 0;
    bool active = true;
    if (Args(conf, this, errh)
            .read_mp("PORT", _port)
            .read_mp("QUEUE", queue)
            .read("ACTIVE", active)
            .complete() < 0)
        return -1;
    _active = active;
    return report_errors(errh, [&] {
        require_dpdk();
        if (!router()->hotswap_router())
            free_unused_services();
        for (const QueuePoller *other : elements_of_class<QueuePoller>(router()))
            if (other->_queues && other->_port == _port)
                _queues = other->_queues;
        if (!_queues)
            _queues = std::make_shared<SharedQueues>(_port);
        _queue = checked(queue);
    });
}

uint16_t QueuePoller::checked(int queue) const {
    if (queue < 0 || static_cast<size_t>(queue) >= _queues->size())
        throw InputError("port ", _port, " has ", _queues->size(), " queues, and so no queue ",
                         queue, ": set it up in the primary process");
    return queue;
}

int QueuePoller::initialize(ErrorHandler *errh) {
    ScheduleInfo::initialize_task(this, &_task, _active, errh);
    _link_timer.initialize(this);
    if (_queues->needs_link_checks())
        _link_timer.schedule_now();
    return 0;
}

void QueuePoller::run_timer(Timer *) {
    constexpr unsigned interval_ms = 5; // no peer comes and goes as quickly
    _queues->check_link();
    _link_timer.schedule_after_msec(interval_ms);
}

bool QueuePoller::run_task(Task *) {
    if (!_active.load(std::memory_order_relaxed))
        return false;
    bool received = poll(_queue);
    if (const std::lock_guard hold(_others_lock); !_others.empty())
        received |= poll(_others[_turn++ % _others.size()]);
    _task.fast_reschedule();
    return received;
}

bool QueuePoller::poll(uint16_t queue) {
    const uint64_t start_cycles = __rdtsc();
    return _queues->receive(queue, [&](rte_mbuf **mbufs, unsigned count) {
        PacketBatch *batch = wrap_mbufs(mbufs, count);
        _count += count;
        _no_buffer += count - (batch ? batch->count() : 0);
        if (batch)
            output_push_batch(0, batch);
        ThreadLoad::of(click_current_cpu_id()).add_since(start_cycles);
    });
}

void QueuePoller::add_handlers() {
    const Handlers<QueuePoller> handlers{this};
    handlers.read("active", [](QueuePoller &self) { return self._active.load(); });
    handlers.write("active", [](QueuePoller &self, const String &text) {
        if ((self._active = boolean_in(text)))
            self._task.reschedule();
    });
    handlers.write("other_queues", [](QueuePoller &self, const String &text) {
        std::vector<uint16_t> others;
        for (String rest = text; rest;) {
            int queue = -1;
            IntArg().parse(cp_shift_spacevec(rest), queue);
            others.push_back(self.checked(queue));
        }
        const std::lock_guard hold(self._others_lock);
        self._others.swap(others);
    });
    handlers.read("count", [](QueuePoller &self) { return self._count; });
    handlers.read("drop_reasons", [](QueuePoller &self) {
        VerdictCounts drops;
        drops[Verdict::no_buffer] = self._no_buffer;
        return summary(drops);
    });
    handlers.read("carrier", [](QueuePoller &self) { return self._queues->is_ready(); });
    handlers.read("load", [](QueuePoller &self) {
        return concat(ThreadLoad::of(self._task.home_thread_id()).busy_cycles(), ' ', __rdtsc());
    });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel dpdk batch)
EXPORT_ELEMENT(QueuePoller)
ELEMENT_MT_SAFE(QueuePoller)
