#include "testlink.hh"

#include <click/args.hh>
#include <click/standard/scheduleinfo.hh>
#include <utility>

CLICK_DECLS
using namespace nearslice;

int TestLink::configure(Vector<String> &conf, ErrorHandler *errh) {
    if (Args(conf, this, errh)
            .read_all("DELAY", _delays)
            .read("DROP", _drop.every)
            .read("DUPLICATE", _duplicate.every)
            .read("REORDER", _reorder.every)
            .read("HOLD", _hold)
            .read("STALL_AT", _stall_at)
            .read("STALL", _stall)
            .read("TICK", _tick)
            .complete() < 0)
        return -1;
    if (_delays.empty())
        _delays.push_back(Timestamp());
    return _tick ? 0 : errh->error("TICK 0 would stop the clock: give a time like 1us");
}

int TestLink::initialize(ErrorHandler *errh) {
    const Bitvector threads = get_passing_threads();
    if (threads.weight() > (threads[home_thread_id()] ? 1 : 0))
        return errh->error("packets come from another thread: put their source on this one");
    ScheduleInfo::initialize_task(this, &_task, errh);
    return 0;
}

void TestLink::cleanup(CleanupStage) {
    for (const auto &[due_ns, packet] : _in_flight)
        packet->kill();
}

void TestLink::push(int, Packet *packet) {
    if (_count == 0 && _stall)
        _stall_at_ns = _now_ns + _stall_at.nsecval();
    uint64_t due_ns = _now_ns + _delays[_count++ % _delays.size()].nsecval();
    if (_drop.strikes(_count))
        return packet->kill();
    if (_reorder.strikes(_count))
        due_ns += _hold.nsecval();

    // A copy frees the source's buffer, so that no delay makes the source wait.
    for (int copies = _duplicate.strikes(_count) ? 2 : 1; copies > 0; --copies)
        if (Packet *copy = Packet::make(packet->data(), packet->length())) {
            copy->set_mac_header(copy->data());
            _in_flight.emplace(due_ns, copy);
        }
    packet->kill();
}

void TestLink::push_batch(int port, PacketBatch *batch) {
    FOR_EACH_PACKET_SAFE(batch, packet)
    push(port, packet);
}

void TestLink::advance() {
    const uint64_t tick_ns = _tick.nsecval();
    _now_ns = std::min({(_now_ns / tick_ns + 1) * tick_ns, _stall_at_ns,
                        _in_flight.empty() ? UINT64_MAX : _in_flight.begin()->first});
    if (_now_ns == _stall_at_ns) {
        _now_ns += _stall.nsecval();
        _stall_at_ns = UINT64_MAX;
    }
}

bool TestLink::run_task(Task *) {
    if (std::exchange(_count_seen, _count) == _count)
        advance();
    while (!_in_flight.empty() && _in_flight.begin()->first <= _now_ns) {
        Packet *packet = _in_flight.extract(_in_flight.begin()).mapped();
        if (in_batch_mode == BATCH_MODE_YES)
            output_push_batch(0, PacketBatch::make_from_packet(packet));
        else
            output(0).push(packet);
    }
    _task.fast_reschedule();
    return true;
}

void TestLink::add_handlers() {
    const Handlers<TestLink> handlers{this};
    handlers.read("count", [](TestLink &self) { return self._count; });
    handlers.read("dropped", [](TestLink &self) { return self._drop.count; });
    handlers.read("duplicated", [](TestLink &self) { return self._duplicate.count; });
    handlers.read("held", [](TestLink &self) { return self._reorder.count; });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel batch)
EXPORT_ELEMENT(TestLink)
