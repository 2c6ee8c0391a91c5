#include "loadgen.hh"

#include "base/text.hh"
#include "latencymeter.hh"
#include "loadgen/stamp.hh"
#include "memory/retired_pools.hh"
#include "summary/summary.hh"
#include "support/host.hh"
#include "testlink.hh"

#include <click/args.hh>
#include <click/bitvector.hh>
#include <click/master.hh>
#include <click/router.hh>
#include <click/standard/scheduleinfo.hh>
#include <iomanip>
#include <utility>

CLICK_DECLS
using namespace nearslice;

namespace {

/// 0 for `auto`.
uint64_t size_argument(const String &text) {
    const String word = cp_unquote(text);
    return word.lower() == "auto" ? 0 : parse_bytes(from_click(word));
}

std::string rate_text(double pps) {
    return concat(std::setprecision(15), round_rate(pps, 0));
}

} // namespace

LoadGen::LoadGen() {
    in_batch_mode = BATCH_MODE_YES;
}

LoadGen::~LoadGen() {
    _shares.clear();
    for (MbufPool &pool : _own_pools)
        retire_pool(std::move(pool));
}

int LoadGen::read_arguments(Vector<String> &conf, ErrorHandler *errh) {
    String rate = "1x";
    String loops = "auto";
    String oversized = "segment";
    String memory = "auto";
    String decompressed = "auto";
    Timestamp duration;
    Timestamp warm_up;
    Timestamp longest_gap = Timestamp::make_nsec(default_longest_gap_ns);
    int stream = -1;
    Element *pool = nullptr;
    TestLink *link = nullptr;
    if (Args(conf, this, errh)
            .read_mp("FILE", FilenameArg(), _file)
            .read("RATE", AnyArg(), rate)
            .read("LOOPS", WordArg(), loops)
            .read("DURATION", duration)
            .read("WARM_UP", warm_up)
            .read("FRESH_FLOWS", _plan.fresh_flows)
            .read("SEED", _plan.seed)
            .read("THREADS", BoundedIntArg(1, master()->nthreads()), _plan.shares)
            .read("KEEP_CHECKSUMS", _plan.form.keep_checksums)
            .read("OVERSIZED", WordArg(), oversized)
            .read("MAX_GAP", longest_gap)
            .read("MEMORY", AnyArg(), memory)
            .read("MAX_DECOMPRESSED", AnyArg(), decompressed)
            .read("STREAM", BoundedIntArg(0U, Stamp::streams - 1), stream)
            .read("CLOCK", ElementCastArg("TestLink"), link)
            .read("POOL", pool)
            .read("QUEUE", _queue)
            .read("ACTIVE", _active)
            .read("STOP", _stop)
            .read("DRAIN", _drain)
            .read("QUIET", _quiet)
            .complete() < 0)
        return -1;
    _plan.duration_ns = duration.nsecval();
    _plan.warm_up_ns = warm_up.nsecval();
    _plan.form.longest_gap_ns = longest_gap.nsecval();
    if (loops.lower() == "auto")
        _plan.loops = _plan.duration_ns ? 0 : 1;
    else if (!IntArg().parse(loops, _plan.loops))
        return errh->error("LOOPS %<%s%> is not a count: give a whole number, or auto",
                           loops.c_str());
    if (_plan.shares > 1 && (link || (pool && !pool->cast("CacheDirector"))))
        return errh->error("a SlicePool or CLOCK serves one thread: leave it or THREADS out");
    if (link)
        _clock = link->clock();

    return report_errors(errh, [&] {
        _plan.rate = parse_rate(from_click(cp_unquote(rate)));
        _plan.form.oversized = parse_oversized(from_click(oversized));
        _plan.form.limits.decompressed_bytes = size_argument(decompressed);
        _plan.memory_bytes = size_argument(memory);
        choose_streams(stream);
        require_dpdk();
        if (pool) {
            _owner = &PoolOwner::of(pool);
            _owner->add_source(this);
        }
    });
}

void LoadGen::choose_streams(int wanted) {
    _plan.first_stream = std::max(wanted, 0);
    if (wanted < 0)
        for (const LoadGen *other : elements_of_class<LoadGen>(router(), class_name()))
            if (other->_trace) // it has been configured
                _plan.first_stream =
                    std::max(_plan.first_stream, other->_plan.first_stream + other->_plan.shares);
    if (_plan.first_stream + _plan.shares > Stamp::streams)
        throw InputError("stamps tell ", Stamp::streams,
                         " streams apart, one for each thread: give a lower STREAM");
}

int LoadGen::configure(Vector<String> &conf, ErrorHandler *errh) {
    if (read_arguments(conf, errh) < 0)
        return -1;
    return report_errors(errh, [&] {
        _trace.emplace(from_click(_file), _plan, spare_cpus());
        for (const std::string &warning : _trace->facts().warnings) {
            errh->warning("%s", warning.c_str());
            _warnings_given += !_trace->streams(); // else the final counts are still to come
        }
    });
}

bool LoadGen::get_spawning_threads(Bitvector &threads, bool, int) {
    for (unsigned share = 0; share < _plan.shares; ++share)
        threads[(home_thread_id() + share) % master()->nthreads()] = true;
    return true;
}

rte_mempool *LoadGen::pool_for(unsigned share, ErrorHandler *errh) {
    if (!_owner) {
        const MbufFormat format = host_mbuf_format();
        const size_t mbufs = 2 * PostedBuffers::capacity + mbufs_held_downstream(this) +
                             click_max_cpu_ids() * format.cache_mbufs * 3 / 2;
        free_retired_pools();
        return _own_pools.emplace_back(make_dpdk_pool(format, mbufs, SOCKET_ID_ANY)).get();
    }
    rte_mempool *pool = _owner->queue_pool(_queue + share);
    const unsigned cpu = thread_cpus()[(home_thread_id() + share) % master()->nthreads()];
    if (_owner->cast("CacheDirector") && _owner->pools().serves(cpu) &&
        _owner->pools().pool(cpu) == pool)
        errh->warning("too few cores: this one also polls queue %u, so headers stay in its L1 "
                      "and placement cannot show; give DPDK another core",
                      _queue + share);
    return pool;
}

int LoadGen::initialize(ErrorHandler *errh) {
    _meters = elements_of_class<const LatencyMeter>(router(), "LatencyMeter");
    return report_errors(errh, [&] {
        for (unsigned number = 0; number < _plan.shares; ++number) {
            Share &share = _shares.emplace_back(this);
            share.source.emplace(*_trace, number, pool_for(number, errh), _owner != nullptr,
                                 _clock);
            ScheduleInfo::initialize_task(this, &share, _active, errh);
            if (number > 0)
                share.move_thread((home_thread_id() + number) % master()->nthreads());
        }
    });
}

void LoadGen::cleanup(CleanupStage stage) {
    if (stage < CLEANUP_ROUTER_INITIALIZED)
        return;
    const std::vector<std::string> warnings = _trace->facts().warnings;
    for (size_t i = _warnings_given; i < warnings.size(); ++i)
        click_chatter("%s: warning: %s", name().c_str(), warnings[i].c_str());
    const ReplayCounts all = counts();
    if (all.sent > 0 && (!_quiet || all.bottleneck()))
        click_chatter("%s: %s", name().c_str(), all.describe().c_str());
}

bool LoadGen::run_task(Task *task) {
    Share &share = *static_cast<Share *>(task);
    MbufSource::Mbufs mbufs;
    const unsigned count = share.source->poll(mbufs);
    if (count > 0)
        send(share, mbufs, count);
    if (unlikely(share.source->replayer().done()))
        finish(share);
    else
        share.fast_reschedule();
    return count > 0;
}

/// The last share to finish waits for the packets in flight, and stops the driver.
void LoadGen::finish(Share &share) {
    if (!std::exchange(share.done, true) && ++_shares_done == _shares.size()) {
        if (const std::string failure = _trace->failure(); !failure.empty())
            click_chatter("%s: the replay ended early: %s", name().c_str(), failure.c_str());
        share.drains = _stop;
        _quiet_since_ns = _clock.now_ns();
    }
    if (!share.drains)
        return;
    share.drains = !drained();
    if (share.drains)
        return share.fast_reschedule();
    if (!_meters.empty() && _arrivals == 0 && _drain && !_quiet)
        click_chatter("%s: warning: nothing has come back; if it is still on its way, raise DRAIN",
                      name().c_str());
    router()->please_stop_driver();
}

bool LoadGen::drained() {
    constexpr uint64_t pause_ns = 1'000'000; // each look holds the meters up
    const uint64_t now_ns = _clock.now_ns();
    if (now_ns - _looked_ns >= pause_ns) {
        _looked_ns = now_ns;
        uint64_t arrivals = 0;
        for (const LatencyMeter *meter : _meters)
            arrivals += meter->received_but_foreign();
        arrivals = std::min(arrivals, 4 * counts().sent); // so that we cannot be kept for ever
        if (std::exchange(_arrivals, arrivals) != arrivals)
            _quiet_since_ns = now_ns;
    }
    return _meters.empty() || now_ns - _quiet_since_ns >= static_cast<uint64_t>(_drain.nsecval());
}

ReplayCounts LoadGen::counts() const {
    ReplayCounts sum;
    for (const Share &share : _shares)
        sum += share.source->replayer().counts();
    return sum;
}

void LoadGen::send(Share &share, const MbufSource::Mbufs &mbufs, unsigned count) {
    Packet *first = nullptr;
    Packet *last = nullptr;
    unsigned wrapped = 0;
    for (unsigned i = 0; i < count; ++i) {
        Packet *packet = wrap_mbuf(mbufs[i]);
        if (unlikely(!packet)) {
            ++share.no_buffer;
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
    handlers.button("start", [](LoadGen &self) {
        for (Share &share : self._shares)
            share.reschedule();
    });
    handlers.read("done", [](LoadGen &self) {
        return std::string(self._shares_done == self._shares.size() ? "true" : "false");
    });
    handlers.read("count", [](LoadGen &self) { return concat(self.counts().sent); });
    handlers.read("drop_reasons", [](LoadGen &self) {
        Verdicts drops;
        for (const Share &share : self._shares)
            drops[Verdict::no_buffer] += share.no_buffer;
        return summary_text(drops);
    });
    handlers.read("requested_pps",
                  [](LoadGen &self) { return rate_text(self.counts().requested_pps()); });
    handlers.read("achieved_pps",
                  [](LoadGen &self) { return rate_text(self.counts().achieved_pps()); });
    handlers.read("bottleneck", [](LoadGen &self) {
        const char *cause = self.counts().bottleneck();
        return std::string(cause ? cause : "none");
    });
    handlers.read("summary", [](LoadGen &self) { return summary_text(self.counts()); });
    handlers.read("trace", [](LoadGen &self) { return summary_text(*self._trace); });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel dpdk batch)
EXPORT_ELEMENT(LoadGen)
ELEMENT_MT_SAFE(LoadGen)
