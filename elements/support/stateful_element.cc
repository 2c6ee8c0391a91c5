#include "support/stateful_element.hh"

#include "base/clock.hh"
#include "sliceinfo.hh"
#include "support/host.hh"
#include "support/thread_load.hh"

#include <click/args.hh>
#include <click/bitvector.hh>
#include <click/master.hh>

namespace nearslice {

int StatefulElement::finish_configure(Args &args, uint32_t &capacity, Timeouts &timeouts,
                                      ErrorHandler *errh) {
    constexpr uint32_t max_seconds = 365 * 24 * 3600; // keeps deadlines far from overflow
    String placement = "auto";
    if (args.read("CAPACITY", capacity)
            .read("PLACEMENT", AnyArg(), placement)
            .read("TCP_TIMEOUT", SecondsArg(), timeouts.tcp)
            .read("TCP_OPENING_TIMEOUT", SecondsArg(), timeouts.tcp_opening)
            .read("TCP_CLOSING_TIMEOUT", SecondsArg(), timeouts.tcp_closing)
            .read("UDP_TIMEOUT", SecondsArg(), timeouts.udp)
            .read("ICMP_TIMEOUT", SecondsArg(), timeouts.icmp)
            .complete() < 0)
        return -1;
    if (std::max({timeouts.tcp, timeouts.tcp_opening, timeouts.tcp_closing, timeouts.udp,
                  timeouts.icmp}) > max_seconds)
        return errh->error("a timeout is too long: give at most a year");
    return report_errors(errh, [&] {
        _placement = Placement::parse(from_click(cp_unquote(placement)));
        if (_placement.kind == Placement::automatic)
            _placement = {Placement::stock}; // docs/benchmarks.md has the measurements
    });
}

Bitvector StatefulElement::arriving_threads() {
    Bitvector threads(master()->nthreads());
    bool full_push = true;
    for (int input = 0; input < ninputs(); ++input)
        threads |= get_passing_threads(false, input, this, full_push);
    return threads;
}

std::vector<TableLocation> StatefulElement::assign_cores() {
    const Bitvector threads = arriving_threads();
    const bool placed = _placement.kind != Placement::stock;
    SliceMap *map = placed ? &SliceInfo::map() : nullptr;
    std::vector<TableLocation> locations;
    for (int thread = 0; thread < threads.size(); ++thread) {
        const bool arrives = threads[thread] || threads.zero();
        _core_by_thread.push_back(arrives ? static_cast<int>(locations.size()) : -1);
        if (arrives)
            locations.push_back({has_dpdk() ? std::optional(thread_cpus()[thread]) : std::nullopt,
                                 _placement, map});
    }
    return locations;
}

StatefulElement::Worker::Worker(StatefulElement *owner, unsigned number, int thread)
    : element(owner), core(number), task(
                                        [](Task *, void *self) {
                                            Worker &worker = *static_cast<Worker *>(self);
                                            return worker.element->work(worker);
                                        },
                                        this),
      timer(
          [](Timer *, void *self) {
              Worker &worker = *static_cast<Worker *>(self);
              worker.housekeeping_due = true;
              worker.task.reschedule();
              worker.timer.schedule_after_msec(FlowEngine::housekeeping_interval_ms);
          },
          this) {
    task.initialize(owner, false);
    task.move_thread(thread);
    timer.initialize(owner);
    timer.move_thread(thread);
    timer.schedule_after_msec(FlowEngine::housekeeping_interval_ms);
}

void StatefulElement::start(FlowEngine &engine, ErrorHandler *errh) {
    BurstElement::initialize(errh);
    _engine = &engine;
    if (_placement.kind != Placement::stock && !engine.placed())
        errh->warning("using dense tables: the slice map has no slices for their memory");
    for (size_t thread = 0; thread < _core_by_thread.size(); ++thread)
        if (_core_by_thread[thread] >= 0)
            _workers.emplace_back(this, _core_by_thread[thread], thread);
}

void StatefulElement::push_burst(int port, Burst &burst, Condition condition) {
    if (const int core = _core_by_thread[click_current_cpu_id()]; likely(core >= 0))
        return translate(core, static_cast<Direction>(port), burst, condition);
    for (unsigned i = 0; i < burst.size; ++i)
        burst.set_verdict(i, Verdict::unexpected_thread);
    emit(port, burst, condition);
}

void StatefulElement::translate(unsigned core, Direction direction, Burst &burst,
                                Condition condition) {
    const uint64_t now_ms = coarse_ms();
    _engine->process(core, direction, burst, now_ms);
    finish(core, direction, burst, condition);
    _engine->release(core, direction, now_ms,
                     [&](Burst &burst) { finish(core, direction, burst, Condition::unlinked); });
}

bool StatefulElement::work(Worker &worker) {
    bool worked = false;
    const uint64_t start_cycles = __rdtsc();
    const bool again = poll(worker.core, worked);
    if (worked)
        ThreadLoad::of(click_current_cpu_id()).add_since(start_cycles);
    if (worker.housekeeping_due)
        worker.housekeeping_due =
            _engine->housekeeping(worker.core, coarse_ms(), [&](Direction direction, Burst &burst) {
                finish(worker.core, direction, burst, Condition::unlinked);
            });
    if (again || worker.housekeeping_due)
        worker.task.fast_reschedule();
    return worked;
}

void StatefulElement::annotate_destinations(Burst &burst) {
    for (unsigned i = 0, size = burst.size; i < size; ++i)
        if (likely(burst.verdict[i] == Verdict::pass))
            packet_of(burst, i)->set_dst_ip_anno(IPAddress(burst.ip[i]->destination));
    for (unsigned i = 0; unlikely(burst.met_ipv6) && i < burst.size; ++i)
        if (burst.verdict[i] == Verdict::pass && burst.ip[i]->version() == 6)
            annotate_ipv6_destination(packet_of(burst, i), burst.ipv6(i)->destination);
}

void StatefulElement::report_lost_flows(size_t lost, const char *cause, ErrorHandler *errh) {
    if (lost > 0)
        errh->warning("%s", concat(lost, " of the old flows are not kept: ", cause,
                                   ", or CAPACITY is too small")
                                .c_str());
}

void StatefulElement::cleanup(CleanupStage) {
    const uint64_t too_late_ms = coarse_ms() + 1000 * (Fragments::memory_seconds + 1);
    for (const Worker &worker : _workers)
        for (const Direction direction : {requests, replies})
            _engine->release(worker.core, direction, too_late_ms, [](Burst &burst) {
                for (unsigned i = 0; i < burst.size; ++i)
                    packet_of(burst, i)->kill();
            });
    _workers.clear();
}

void StatefulElement::add_handlers() {
    ChainElement::add_handlers();
    const Handlers<StatefulElement> handlers{this};
    handlers.read("held", [](StatefulElement &self) { return self.held(); });
    handlers.read("flows", [](StatefulElement &self) { return self._engine->flows(); });
    handlers.read("bytes", [](StatefulElement &self) { return self._engine->bytes(); });
    handlers.read("table", [](StatefulElement &self) { return self._engine->table(coarse_ms()); });
    handlers.read("placement", [](StatefulElement &self) {
        return (self._engine->placed() ? self._placement : Placement{Placement::stock}).name();
    });
}

} // namespace nearslice
