#include "latencymeter.hh"

#include "summary/summary.hh"

#include <click/args.hh>
#include <cmath>

CLICK_DECLS
using namespace nearslice;

int LatencyMeter::configure(Vector<String> &conf, ErrorHandler *errh) {
    String capture;
    if (Args(conf, this, errh).read("CAPTURE", StringArg(), capture).complete() < 0)
        return -1;
    return report_errors(errh, [&] {
        if (capture)
            _capture.emplace(from_click(capture));
    });
}

void LatencyMeter::cleanup(CleanupStage stage) {
    if (_capture && stage >= CLEANUP_ROUTER_INITIALIZED)
        report_errors(ErrorHandler::default_handler(), [&] { _capture->finish(); });
}

void LatencyMeter::measure(const Packet *packet, uint64_t now_ns) {
    _meters->receive(packet->data(), packet->length(), now_ns);
    if (unlikely(_capture.has_value())) {
        _capture_lock.acquire();
        _capture->write(packet->data(), packet->length(), _clock.to_unix_ns(now_ns));
        _capture_lock.release();
    }
}

void LatencyMeter::push(int, Packet *packet) {
    measure(packet, _clock.now_ns());
    checked_output_push(0, packet);
}

void LatencyMeter::push_batch(int, PacketBatch *batch) {
    const uint64_t now_ns = _clock.now_ns();
    for (const Packet *packet = batch->first(); packet; packet = packet->next())
        measure(packet, now_ns);
    checked_output_push_batch(0, batch);
}

Meter LatencyMeter::total() const {
    Meter sum;
    for (unsigned thread = 0; thread < _meters.weight(); ++thread)
        sum += _meters.get_value(thread);
    return sum;
}

int LatencyMeter::read_percentile(int, String &text, Element *element, const Handler *,
                                  ErrorHandler *errh) {
    double percent = 0;
    if (!DoubleArg().parse(cp_uncomment(text), percent) || !(percent >= 0 && percent <= 100))
        return errh->error("give a percentile from 0 to 100, like 99.9");
    const Histogram samples = static_cast<LatencyMeter *>(element)->total().latency_ns;
    text = samples.count() ? String(samples.quantile(percent / 100)) : String();
    return 0;
}

void LatencyMeter::add_handlers() {
    const Handlers<LatencyMeter> handlers{this};
    handlers.read("count", [](LatencyMeter &self) { return concat(self.total().received); });
    handlers.read("unstamped", [](LatencyMeter &self) { return concat(self.total().unstamped()); });
    handlers.read("min", [](LatencyMeter &self) {
        const Histogram samples = self.total().latency_ns;
        return samples.count() ? concat(samples.min()) : "";
    });
    handlers.read("mean", [](LatencyMeter &self) {
        const Histogram samples = self.total().latency_ns;
        return samples.count() ? concat(std::llround(samples.mean())) : "";
    });
    handlers.read("max", [](LatencyMeter &self) {
        const Histogram samples = self.total().latency_ns;
        return samples.count() ? concat(samples.max()) : "";
    });
    handlers.read("summary", [](LatencyMeter &self) { return summary_text(self.total()); });
    set_handler("percentile", Handler::f_read | Handler::f_read_param, read_percentile);
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel)
EXPORT_ELEMENT(LatencyMeter)
ELEMENT_MT_SAFE(LatencyMeter)
