#include "latencymeter.hh"

#include "loadgen.hh"
#include "support/host.hh"
#include "testlink.hh"

#include <click/args.hh>
#include <click/master.hh>
#include <cmath>

CLICK_DECLS
using namespace nearslice;

int LatencyMeter::configure(Vector<String> &conf, ErrorHandler *errh) {
    String capture;
    String samples;
    uint64_t held = SampleLog::default_capacity;
    TestLink *link = nullptr;
    if (Args(conf, this, errh)
            .read_all("SOURCE", _sources)
            .read("SAMPLES", StringArg(), samples)
            .read("SAMPLES_HELD", held)
            .read("CLOCK", ElementCastArg("TestLink"), link)
            .read("CAPTURE", StringArg(), capture)
            .complete() < 0)
        return -1;
    for (Element *source : _sources)
        if (!source->cast("LoadGen"))
            return errh->error("SOURCE %s is no LoadGen: name one", source->name().c_str());
    if (link)
        _clock = link->clock();
    return report_errors(errh, [&] {
        _files = {from_click(capture), from_click(samples), held};
        check_files();
        _meter.emplace(master()->nthreads(), _files);
    });
}

/// A meter that is configured later checks its files against ours in its turn.
void LatencyMeter::check_files() const {
    std::vector<std::string> taken;
    for (const LatencyMeter *other : elements_of_class<LatencyMeter>(router()))
        if (other != this)
            taken.insert(taken.end(), {other->_files.capture, other->_files.samples});
    const std::vector<std::string> inputs = input_files(router());
    for (const std::string &path : {_files.capture, _files.samples}) {
        refuse_to_overwrite(path, inputs);
        for (const std::string &other : taken)
            if (is_same_file(path, other) || (path == "-" && other == "-"))
                throw InputError(path, " is one file for two outputs: give each SAMPLES and "
                                       "CAPTURE its own");
        taken.push_back(path);
    }
}

int LatencyMeter::initialize(ErrorHandler *) {
    _meter->prepare_for(0, 1);
    for (const LoadGen *generator : elements_of_class<LoadGen>(router())) {
        const ReplayPlan &plan = generator->plan();
        if (has_source(generator)) {
            _meter->expect(plan.first_stream, plan.shards);
            _meter->expect_from(_clock.now_ns());
        } else {
            _meter->prepare_for(plan.first_stream, plan.shards);
        }
    }
    return 0;
}

void LatencyMeter::cleanup(CleanupStage stage) {
    if (stage < CLEANUP_ROUTER_INITIALIZED)
        return;
    report_errors(ErrorHandler::default_handler(), [&] { _meter->finish(); });
    if (const uint64_t pauses = _meter->measurements().sample_log_pauses)
        click_chatter("%s: warning: paused %s times to write samples, which delayed packets: raise "
                      "SAMPLES_HELD",
                      name().c_str(), String(pauses).c_str());
}

void LatencyMeter::push(int, Packet *packet) {
    const Meter::Frame frame = {packet->data(), packet->length()};
    _meter->receive(click_current_cpu_id(), &frame, 1, _clock.now_ns());
    checked_output_push(0, packet);
}

void LatencyMeter::push_batch(int, PacketBatch *batch) {
    const uint64_t now_ns = _clock.now_ns();
    std::array<Meter::Frame, Meter::max_burst> frames;
    for (const Packet *packet = batch->first(); packet;) {
        unsigned count = 0;
        for (; packet && count < frames.size(); packet = packet->next())
            frames[count++] = {packet->data(), packet->length()};
        _meter->receive(click_current_cpu_id(), frames.data(), count, now_ns);
    }
    checked_output_push_batch(0, batch);
}

std::optional<ReplayCounts> LatencyMeter::sent() const {
    ReplayCounts sum;
    for (const Element *source : _sources)
        sum += static_cast<const LoadGen *>(source)->counts();
    return _sources.empty() ? std::nullopt : std::optional(sum);
}

void LatencyMeter::add_handlers() {
    const Handlers<LatencyMeter> handlers{this};
    handlers.read("count", [](LatencyMeter &self) { return self.counts().received; });
    handlers.read("samples", [](LatencyMeter &self) { return self.counts().timed; });
    handlers.read("warm_up", [](LatencyMeter &self) { return self.counts().warm_up; });
    handlers.read("unstamped", [](LatencyMeter &self) { return self.counts().unstamped(); });
    handlers.read("lost", [](LatencyMeter &self) { return self.counts().lost; });
    handlers.read("duplicated", [](LatencyMeter &self) { return self.counts().duplicated; });
    handlers.read("reordered", [](LatencyMeter &self) { return self.counts().reordered; });
    handlers.read("foreign", [](LatencyMeter &self) { return self.counts().foreign; });
    handlers.read("min", [](LatencyMeter &self) {
        const Histogram samples = self.measurements().latency_ns;
        return samples.count() ? concat(samples.min()) : "";
    });
    handlers.read("mean", [](LatencyMeter &self) {
        const Histogram samples = self.measurements().latency_ns;
        return samples.count() ? concat(std::llround(samples.mean())) : "";
    });
    handlers.read("max", [](LatencyMeter &self) {
        const Histogram samples = self.measurements().latency_ns;
        return samples.count() ? concat(samples.max()) : "";
    });
    handlers.query("percentile", [](LatencyMeter &self, const String &text) {
        double percent = 0;
        if (!DoubleArg().parse(text, percent) || !(percent >= 0 && percent <= 100))
            throw InputError("give a percentile from 0 to 100, like 99.9");
        const Histogram samples = self.measurements().latency_ns;
        return samples.count() ? concat(samples.quantile(percent / 100)) : "";
    });
    handlers.read("directions",
                  [](LatencyMeter &self) { return summary_by_direction(self.measurements()); });
    handlers.read("series", [](LatencyMeter &self) { return series_csv(self.measurements()); });
    handlers.read("summary", [](LatencyMeter &self) { return summary(self.measurements()); });
    handlers.button("reset", [](LatencyMeter &self) { self._meter->reset(); });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel)
EXPORT_ELEMENT(LatencyMeter)
ELEMENT_MT_SAFE(LatencyMeter)
