#include "napt.hh"

#include "napt/steering.hh"
#include "support/host.hh"

#include <click/args.hh>
#include <click/bitvector.hh>
#include <click/master.hh>

CLICK_DECLS
using namespace nearslice;

int NAPT::configure(Vector<String> &conf, ErrorHandler *errh) {
    name_positional(conf, "ADDRESS");
    Vector<String> addresses;
    Vector<String> forwards;
    String ports = to_click(concat(_config.first_port, '-', _config.last_port));
    String filtering = "endpoint-independent";
    uint64_t seed = 0;
    bool seeded = false;
    Args args(conf, this, errh);
    args.read_all("ADDRESS", AnyArg(), addresses)
        .read_all("FORWARD", AnyArg(), forwards)
        .read("PORTS", AnyArg(), ports)
        .read("FILTERING", AnyArg(), filtering)
        .read("PAIRED", _config.paired)
        .read("SYN_ONLY", _config.syn_only)
        .read("STEER", _steer)
        .read("SEED", seed)
        .read_status(seeded);
    if (finish_configure(args, _config.capacity, _config.timeouts, errh) < 0)
        return -1;
    if (std::min(noutputs(), 2) != ninputs())
        return errh->error("input 1 and output 1 go together: connect both or neither");
    if (noutputs() == 3)
        divert(bit(Verdict::no_free_port) | bit(Verdict::table_full), 2);
    _config.hairpins = ninputs() == 2;
    _config.seed = seeded ? std::optional(seed) : std::nullopt;

    return report_errors(errh, [&] {
        for (const String &text : addresses)
            _config.add_addresses(from_click(resolve_address(text, this)));
        _config.set_ports(from_click(ports));
        _config.set_filtering(from_click(filtering));
        for (const String &text : forwards)
            _config.add_forward(from_click(text));
    });
}

/// Tells the elements downstream that a packet may leave on a thread other than its own.
bool NAPT::get_spawning_threads(Bitvector &threads, bool is_output, int) {
    if (is_output && !_asking_upstream) { // the graph may lead back here
        _asking_upstream = true;
        threads |= arriving_threads();
        _asking_upstream = false;
    }
    return true;
}

int NAPT::initialize(ErrorHandler *errh) {
    return report_errors(errh, [&] {
        const std::vector<TableLocation> locations = assign_cores();
        start(_engine.emplace(_config, locations), errh);
        if (locations.size() > 1) {
            _handover.emplace(locations.size(), [this](unsigned core) { wake(core); });
            _steering = _steer ? steer_devices(errh) : "by handover: STEER is off";
        }
    });
}

void NAPT::take_state(Element *old, ErrorHandler *errh) {
    auto *other = dynamic_cast<NAPT *>(old);
    if (!other)
        return;
    report_errors(errh, [&] {
        report_lost_flows(_engine->take_flows(*other->_engine),
                          "their public address or port has gone", errh);
    });
    if (_handover && other->_handover)
        _handover->take_queued(*other->_handover);
}

std::string NAPT::steer_devices(ErrorHandler *errh) {
    std::map<uint16_t, SteeredPort> ports;
    for (int input = 0; input < ninputs(); ++input) {
        for (Element *device : devices_upstream(this, input)) {
            const RxQueues queues = rx_queues(device);
            SteeredPort &port = ports[queues.port];
            port.port = queues.port;
            port.carries[input] = true;
            for (const auto &[queue, thread] : queues.thread_by_queue)
                if (const int core = core_by_thread()[thread]; core >= 0)
                    port.queue_by_core.emplace(core, queue);
        }
    }
    if (ports.empty())
        return "by handover: no DPDK port is upstream";
    std::vector<SteeredPort> listed;
    listed.reserve(ports.size());
    for (const auto &[number, port] : ports)
        listed.push_back(port);
    const Steering steering = steer(*_engine, listed);
    if (steering.hands_over())
        errh->warning("%s", concat("steering ", steering.text(),
                                   ". A packet that is handed over "
                                   "leaves the core that its header was placed for")
                                .c_str());
    return steering.text();
}

void NAPT::finish(unsigned core, Direction direction, Burst &burst, Condition condition) {
    if (burst.exceptions & bit(Verdict::handover))
        verdicts()[Verdict::handover] += _handover->send(direction, burst);
    if (direction == replies)
        annotate_destinations(burst);
    if (likely(!(burst.exceptions & bit(Verdict::hairpin))))
        return emit(direction, burst, condition);
    Burst turning;
    burst.move_to(turning, Verdict::hairpin);
    emit(direction, burst, condition);
    translate(core, replies, turning, Condition::unlinked);
}

bool NAPT::poll(unsigned core, bool &worked) {
    if (!_handover)
        return false;
    for (const Direction direction : {requests, replies}) {
        Burst::Column<void *> packets;
        const unsigned count = _handover->receive(core, direction, packets);
        if (count == 0)
            continue;
        for (unsigned i = 0; i < count; ++i) { // they are in the sender's cache
            __builtin_prefetch(packets[i], 1);
            __builtin_prefetch(static_cast<char *>(packets[i]) + line_bytes, 1);
        }
        Burst burst;
        for (unsigned i = 0; i < count; ++i) {
            add_packet(burst, static_cast<Packet *>(packets[i]));
            __builtin_prefetch(burst.ip[i], 1);
        }
        translate(core, direction, burst, Condition::unlinked);
        worked = true;
    }
    return _handover->keep_polling(core, worked);
}

size_t NAPT::held() const {
    return StatefulElement::held() + (_handover ? _handover->queued() : 0);
}

size_t NAPT::max_held() const {
    const size_t other_threads = master()->nthreads() - 1;
    return StatefulElement::max_held() +
           2 * Handover::capacity * std::min<size_t>(other_threads, 2);
}

void NAPT::cleanup(CleanupStage stage) {
    Burst::Column<void *> packets;
    for (unsigned core = 0; _handover && core < _engine->ownership().cores(); ++core)
        for (const Direction direction : {requests, replies})
            while (const unsigned count = _handover->receive(core, direction, packets))
                for (unsigned i = 0; i < count; ++i)
                    static_cast<Packet *>(packets[i])->kill();
    StatefulElement::cleanup(stage);
}

void NAPT::add_handlers() {
    StatefulElement::add_handlers();
    const Handlers<NAPT> handlers{this};
    handlers.read("mappings", [](NAPT &self) { return self._engine->mappings(); });
    handlers.read("steering", [](NAPT &self) { return self._steering; });
    handlers.read("handed_over", [](NAPT &self) { return self.total()[Verdict::handover]; });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel dpdk)
EXPORT_ELEMENT(NAPT)
ELEMENT_MT_SAFE(NAPT)
