#include "loadgen.hh"

#include "summary/summary.hh"
#include "support/host.hh"

#include <click/args.hh>
#include <click/router.hh>
#include <click/standard/scheduleinfo.hh>
#include <cmath>
#include <utility>

CLICK_DECLS
using namespace nearslice;

LoadGen::LoadGen() : _task(this) {
    in_batch_mode = BATCH_MODE_YES;
}

int LoadGen::configure(Vector<String> &conf, ErrorHandler *errh) {
    String file;
    String rate = "1x";
    Timestamp duration;
    Element *pool = nullptr;
    String loops = "auto";
    if (Args(conf, this, errh)
            .read_mp("FILE", FilenameArg(), file)
            .read("RATE", AnyArg(), rate)
            .read("LOOPS", WordArg(), loops)
            .read("DURATION", duration)
            .read("POOL", pool)
            .read("QUEUE", _queue)
            .read("ACTIVE", _active)
            .read("STOP", _stop)
            .complete() < 0)
        return -1;
    _plan.duration_ns = duration.nsecval();
    if (loops.lower() == "auto")
        _plan.loops = _plan.duration_ns ? 0 : 1;
    else if (!IntArg().parse(loops, _plan.loops))
        return errh->error("LOOPS %<%s%> is not a count: give a whole number, or auto",
                           loops.c_str());

    return report_errors(errh, [&] {
        _plan.rate = parse_rate(from_click(cp_unquote(rate)));
        require_dpdk();
        if (pool) {
            _owner = &PoolOwner::of(pool);
            _owner->add_source(this);
        }
        _trace.emplace(from_click(file));
        for (const std::string &warning : _trace->warnings())
            errh->warning("%s", warning.c_str());
    });
}

int LoadGen::initialize(ErrorHandler *errh) {
    ScheduleInfo::initialize_task(this, &_task, _active, errh);
    return report_errors(errh, [&] {
        const MbufFormat format = host_mbuf_format();
        const size_t mbufs = 2 * PostedBuffers::capacity + mbufs_held_downstream(this) +
                             click_max_cpu_ids() * format.cache_mbufs * 3 / 2;
        // A pool of our own is never freed: packets in other elements may outlive this one.
        _source.emplace(*_trace, _plan,
                        _owner ? _owner->queue_pool(_queue)
                               : make_dpdk_pool(format, mbufs, SOCKET_ID_ANY).release());
        const unsigned cpu = thread_cpus()[home_thread_id()];
        if (_owner && _owner->cast("CacheDirector") && _owner->pools().serves(cpu) &&
            _owner->pools().pool(cpu) == _owner->queue_pool(_queue))
            errh->warning("too few cores: this one also polls queue %u, so headers stay in its L1 "
                          "and placement cannot show; give DPDK another core",
                          _queue);
    });
}

bool LoadGen::run_task(Task *) {
    MbufSource::Mbufs mbufs;
    const unsigned count = _source->poll(mbufs);
    if (count > 0)
        send(mbufs, count);
    if (!_source->replayer().done())
        _task.fast_reschedule();
    else if (std::exchange(_stop, false))
        router()->please_stop_driver();
    return count > 0;
}

void LoadGen::send(const MbufSource::Mbufs &mbufs, unsigned count) {
    Packet *first = nullptr;
    Packet *last = nullptr;
    unsigned wrapped = 0;
    for (unsigned i = 0; i < count; ++i) {
        Packet *packet = wrap_mbuf(mbufs[i]);
        if (unlikely(!packet)) {
            ++_verdicts[Verdict::no_buffer];
            rte_pktmbuf_free(mbufs[i]);
            continue;
        }
        if (wrapped++ == 0)
            first = packet;
        else
            last->set_next(packet);
        last = packet;
    }
    if (first)
        output_push_batch(0, PacketBatch::start_head(first)->make_tail(last, wrapped));
}

void LoadGen::add_handlers() {
    const Handlers<LoadGen> handlers{this};
    handlers.button("start", [](LoadGen &self) { self._task.reschedule(); });
    handlers.read("done", [](LoadGen &self) {
        return std::string(self._source->replayer().done() ? "true" : "false");
    });
    handlers.read("count", [](LoadGen &self) { return concat(self.counts().sent); });
    handlers.read("drop_reasons", [](LoadGen &self) { return summary_text(self._verdicts); });
    handlers.read("requested_pps",
                  [](LoadGen &self) { return concat(std::llround(self.counts().requested_pps)); });
    handlers.read("achieved_pps",
                  [](LoadGen &self) { return concat(std::llround(self.counts().achieved_pps)); });
    handlers.read("summary", [](LoadGen &self) { return summary_text(self.counts()); });
    handlers.read("trace", [](LoadGen &self) { return summary_text(*self._trace); });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel dpdk batch)
EXPORT_ELEMENT(LoadGen)
ELEMENT_MT_SAFE(LoadGen)
