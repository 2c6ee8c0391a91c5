#include "loadgen.hh"

#include "base/text.hh"
#include "latencymeter.hh"
#include "loadgen/stamp.hh"
#include "pool/mbuf_pool.hh"
#include "support/host.hh"
#include "support/replay_arguments.hh"
#include "testlink.hh"

#include <click/args.hh>
#include <click/bitvector.hh>
#include <click/master.hh>
#include <click/router.hh>
#include <click/standard/scheduleinfo.hh>
#include <utility>

CLICK_DECLS
using namespace nearslice;

namespace {

std::string rate_text(double pps) {
    return format_real(round_rate(pps, 0), 15);
}

} // namespace

LoadGen::~LoadGen() {
    _shards.clear();
    for (MbufPool &pool : _own_pools)
        retire_pool(std::move(pool));
}

int LoadGen::configure(Vector<String> &conf, ErrorHandler *errh) {
    ReplayArguments replay;
    unsigned threads = 1;
    int stream = -1;
    Element *pool = nullptr;
    TestLink *link = nullptr;
    Args args(conf, this, errh);
    args.read_mp("FILE", FilenameArg(), _file)
        .read("THREADS", BoundedIntArg(1, master()->nthreads()), threads)
        .read("STREAM", BoundedIntArg(0U, Stamp::streams - 1), stream)
        .read("CLOCK", ElementCastArg("TestLink"), link)
        .read("POOL", pool)
        .read("QUEUE", _queue)
        .read("ACTIVE", _active)
        .read("STOP", _stop)
        .read("DRAIN", _drain)
        .read("QUIET", _quiet);
    if (replay.read(args).complete() < 0)
        return -1;
    if (threads > 1 && (link || (pool && !pool->cast("CacheDirector"))))
        return errh->error("a SlicePool or CLOCK serves one thread: leave it or THREADS out");
    if (link)
        _clock = link->clock();

    return report_errors(errh, [&] {
        _plan = replay.plan();
        _plan.shards = threads;
        choose_streams(stream);
        require_dpdk();
        if (pool) {
            _owner = &PoolOwner::of(pool);
            _owner->add_source(this);
        }
        _trace.emplace(from_click(_file), _plan, spare_cpus());
        for (const std::string &warning : _trace->totals().warnings) {
            errh->warning("%s", warning.c_str());
            _warnings_given += !_trace->streams(); // else the final counts are still to come
        }
    });
}

void LoadGen::choose_streams(int wanted) {
    _plan.first_stream = std::max(wanted, 0);
    if (wanted < 0)
        for (const LoadGen *other : elements_of_class<LoadGen>(router()))
            if (other->_trace) // it has been configured
                _plan.first_stream =
                    std::max(_plan.first_stream, other->_plan.first_stream + other->_plan.shards);
    if (_plan.first_stream + _plan.shards > Stamp::streams)
        throw InputError("stamps tell ", Stamp::streams,
                         " streams apart, one for each thread: give a lower STREAM");
}

bool LoadGen::get_spawning_threads(Bitvector &threads, bool, int) {
    for (unsigned shard = 0; shard < _plan.shards; ++shard)
        threads[(home_thread_id() + shard) % master()->nthreads()] = true;
    return true;
}

rte_mempool *LoadGen::pool_for(unsigned shard, ErrorHandler *errh) {
    if (!_owner) {
        const MbufFormat format = host_mbuf_format();
        const size_t mbufs = 2 * PostedBuffers::capacity + mbufs_held_downstream(this) +
                             click_max_cpu_ids() * format.cache_mbufs * 3 / 2;
        free_retired_pools();
        return _own_pools.emplace_back(make_dpdk_pool(format, mbufs, SOCKET_ID_ANY)).get();
    }
    rte_mempool *pool = _owner->queue_pool(_queue + shard);
    const unsigned cpu = thread_cpus()[(home_thread_id() + shard) % master()->nthreads()];
    if (_owner->cast("CacheDirector") && _owner->pools().serves(cpu) &&
        _owner->pools().pool(cpu) == pool)
        errh->warning("too few cores: this one also polls queue %u, so headers stay in its L1 "
                      "and placement cannot show; give DPDK another core",
                      _queue + shard);
    return pool;
}

int LoadGen::initialize(ErrorHandler *errh) {
    _meters = elements_of_class<const LatencyMeter>(router());
    return report_errors(errh, [&] {
        for (unsigned number = 0; number < _plan.shards; ++number) {
            Shard &shard = _shards.emplace_back(this);
            shard.source.emplace(*_trace, number, pool_for(number, errh), _owner != nullptr,
                                 _clock);
            ScheduleInfo::initialize_task(this, &shard, _active, errh);
            if (number > 0)
                shard.move_thread((home_thread_id() + number) % master()->nthreads());
        }
    });
}

void LoadGen::cleanup(CleanupStage stage) {
    if (stage < CLEANUP_ROUTER_INITIALIZED)
        return;
    const std::vector<std::string> warnings = _trace->totals().warnings;
    for (size_t i = _warnings_given; i < warnings.size(); ++i)
        click_chatter("%s: warning: %s", name().c_str(), warnings[i].c_str());
    const ReplayCounts all = counts();
    if (all.sent > 0 && (!_quiet || all.bottleneck()))
        click_chatter("%s: %s", name().c_str(), all.describe().c_str());
}

bool LoadGen::run_task(Task *task) {
    Shard &shard = *static_cast<Shard *>(task);
    MbufSource::Mbufs mbufs;
    const unsigned count = shard.source->poll(mbufs);
    if (count > 0)
        send(shard, mbufs, count);
    if (unlikely(shard.source->replayer().done()))
        finish(shard);
    else
        shard.fast_reschedule();
    return count > 0;
}

/// The last shard to finish waits for the packets in flight, and stops the driver.
void LoadGen::finish(Shard &shard) {
    if (!std::exchange(shard.done, true) && ++_shards_done == _shards.size()) {
        if (const std::string failure = _trace->failure(); !failure.empty())
            click_chatter("%s: the replay ended early: %s", name().c_str(), failure.c_str());
        shard.drains = _stop;
        _quiet_since_ns = _clock.now_ns();
    }
    if (!shard.drains)
        return;
    shard.drains = !drained();
    if (shard.drains)
        return shard.fast_reschedule();
    if (!_meters.empty() && _arrivals == 0 && _drain && !_quiet)
        click_chatter("%s: warning: nothing has come back; if it is still on its way, raise DRAIN",
                      name().c_str());
    router()->please_stop_driver();
}

bool LoadGen::drained() {
    constexpr uint64_t pause_ns = 1'000'000; // each look holds the meters up
    const uint64_t now_ns = _clock.now_ns();
    if (now_ns - _checked_ns >= pause_ns) {
        _checked_ns = now_ns;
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
    for (const Shard &shard : _shards)
        sum += shard.source->replayer().counts();
    return sum;
}

void LoadGen::send(Shard &shard, const MbufSource::Mbufs &mbufs, unsigned count) {
    PacketBatch *batch = wrap_mbufs(mbufs.data(), count);
    shard.no_buffer += count - (batch ? batch->count() : 0);
    if (batch)
        output_push_batch(0, batch);
}

void LoadGen::add_handlers() {
    const Handlers<LoadGen> handlers{this};
    handlers.button("start", [](LoadGen &self) {
        for (Shard &shard : self._shards)
            shard.reschedule();
    });
    handlers.read("done", [](LoadGen &self) { return self._shards_done == self._shards.size(); });
    handlers.read("count", [](LoadGen &self) { return self.counts().sent; });
    handlers.read("drop_reasons", [](LoadGen &self) {
        VerdictCounts drops;
        for (const Shard &shard : self._shards)
            drops[Verdict::no_buffer] += shard.no_buffer;
        return summary(drops).dump();
    });
    handlers.read("requested_pps",
                  [](LoadGen &self) { return rate_text(self.counts().requested_pps()); });
    handlers.read("achieved_pps",
                  [](LoadGen &self) { return rate_text(self.counts().achieved_pps()); });
    handlers.read("bottleneck", [](LoadGen &self) {
        const char *cause = self.counts().bottleneck();
        return cause ? cause : "none";
    });
    handlers.read("summary", [](LoadGen &self) { return summary(self.counts()); });
    handlers.read("trace", [](LoadGen &self) { return summary(*self._trace); });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel dpdk batch)
EXPORT_ELEMENT(LoadGen)
ELEMENT_MT_SAFE(LoadGen)
