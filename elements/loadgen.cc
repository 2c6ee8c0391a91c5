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
    std::vector<std::string> files;
    ReplayArguments replay;
    bool active = true;
    unsigned threads = 1;
    int stream = -1;
    Element *pool = nullptr;
    TestLink *link = nullptr;
    if (report_errors(errh, require_dpdk) < 0)
        return -1;
    unsigned mtu = _outlet.emplace(this).mtu();
    bool chooses_backpressure = false;
    Args args(conf, this, errh);
    args.read_mp("FILE", TraceArg(), files)
        .read("THREADS", BoundedIntArg(1, master()->nthreads()), threads)
        .read("STREAM", BoundedIntArg(0U, Stamp::streams - 1), stream)
        .read("CLOCK", ElementCastArg("TestLink"), link)
        .read("POOL", pool)
        .read("QUEUE", _queue)
        .read("ACTIVE", active)
        .read("STOP", _stop)
        .read("DRAIN", _drain)
        .read("MTU", mtu)
        .read("LINK_TIMEOUT", _link_timeout)
        .read("BACKPRESSURE", _backpressure)
        .read_status(chooses_backpressure)
        .read("COPY", _copies)
        .read("QUIET", _quiet);
    if (replay.read(args).complete() < 0)
        return -1;
    if (threads > 1 && (link || (pool && !pool->cast("CacheDirector"))))
        return errh->error("a SlicePool or CLOCK serves one thread: leave it or THREADS out");
    if (constexpr unsigned least_mtu = 576; mtu > 0 && mtu < least_mtu)
        return errh->error("an MTU of %u is too small: give at least %u", mtu, least_mtu);
    const char *remedy = _outlet->remedy_for_backpressure();
    if (_backpressure && remedy)
        return errh->error("BACKPRESSURE comes from the queue of a ToDPDKDevice: %s", remedy);
    if (!chooses_backpressure && _outlet->has_nic() && !(_backpressure = !remedy))
        errh->warning("a full NIC cannot hold this generator back, so the NIC's queue may show as "
                      "latency and loss. That takes the queue of a ToDPDKDevice: %s, or give "
                      "BACKPRESSURE false",
                      remedy);
    if (link)
        _clock = link->clock();
    _active = active;

    return report_errors(errh, [&] {
        _plan = replay.plan();
        _plan.shards = threads;
        _plan.normaliser.mtu = mtu;
        _rate_text = from_click(replay.rate());
        choose_streams(stream);
        if (pool) {
            _owner = &PoolOwner::of(*pool);
            _owner->add_source(this);
        }
        _trace.emplace(files, _plan, spare_cpus());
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
        const size_t mbufs = 2 * PostedBuffers::usual_depth + mbufs_held_downstream({this}) +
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
    _meters = elements_of_class<LatencyMeter>(router());
    return report_errors(errh, [&] {
        for (unsigned number = 0; number < _plan.shards; ++number) {
            Shard &shard = _shards.emplace_back(this);
            rte_mempool *pool = pool_for(number, errh);
            shard.source.emplace(*_trace, number, pool,
                                 _owner ? std::optional(PostedBuffers::usual_depth) : std::nullopt,
                                 _clock);
            if (!_copies && !_owner && !_plan.two_way && _outlet->only_reads())
                shard.source->use_zero_copy(*_trace, number, pool, host_mbuf_format());
            ScheduleInfo::initialize_task(this, &shard, _active, errh);
            if (number > 0)
                shard.move_thread((home_thread_id() + number) % master()->nthreads());
        }
        if (_plan.two_way)
            listen_to_meters();
        _watches_links = _link_timeout && _outlet->watch_links();
    });
}

/// Meters that name this element as their SOURCE are at the end of its packets' way. Others may
/// only be taps.
void LoadGen::listen_to_meters() {
    if (_meters.empty())
        throw InputError("TWO_WAY learns from the packets that come back: lead them to a "
                         "LatencyMeter in this router");
    const auto is_ours = [&](const LatencyMeter *meter) { return meter->has_source(this); };
    const bool any_is_ours = std::any_of(_meters.begin(), _meters.end(), is_ours);
    for (LatencyMeter *meter : _meters)
        if (is_ours(meter) || !any_is_ours)
            for (const Shard &shard : _shards)
                meter->report_to(shard.source->replayer().returns());
}

void LoadGen::cleanup(CleanupStage stage) {
    _outlet.reset();
    if (stage < CLEANUP_ROUTER_INITIALIZED)
        return;
    const std::vector<std::string> warnings = _trace->totals().warnings;
    for (size_t i = _warnings_given; i < warnings.size(); ++i)
        click_chatter("%s: warning: %s", name().c_str(), warnings[i].c_str());
    const ReplayCounts all = counts();
    if (all.sent > 0 && !_link_failed && (!_quiet || all.bottleneck()))
        click_chatter("%s: %s", name().c_str(), all.describe().c_str());
    if (all.two_way && all.two_way->replies_skipped > 0 && !_quiet)
        click_chatter("%s: warning: skipped %s replies whose requests did not come back; if they "
                      "were only slow, raise MAX_HOLD",
                      name().c_str(), String(all.two_way->replies_skipped).c_str());
}

bool LoadGen::run_task(Task *task) {
    Shard &shard = *static_cast<Shard *>(task);
    if (unlikely(shard.has_orders.load(std::memory_order_relaxed)) && !take_orders(shard))
        return false;
    if (_watches_links && unlikely(!has_link(shard))) {
        if (!_link_failed || !_stop)
            shard.fast_reschedule();
        return false;
    }
    MbufSource::Mbufs mbufs;
    const unsigned count =
        shard.source->poll(mbufs, shard.paused_ns, _backpressure && device_is_full(shard));
    if (count > 0)
        send(shard, mbufs, count);
    if (unlikely(shard.source->replayer().done()))
        finish(shard);
    else
        shard.fast_reschedule();
    return count > 0;
}

/// A replay that has started goes on without its link, unless it is to stop the driver.
bool LoadGen::has_link(Shard &shard) {
    if (likely(shard.has_link)) {
        if (unlikely(_outlet->has_lost_link()) && !_link_failed)
            report_link("went down during the replay");
        return !_stop || !_link_failed;
    }
    shard.has_link = !_outlet->port_without_link();
    if (!shard.link_due_ns)
        shard.link_due_ns = _clock.now_ns() + _link_timeout.nsecval();
    if (!shard.has_link && _clock.now_ns() > *shard.link_due_ns && !_link_failed)
        report_link(concat("is still down after LINK_TIMEOUT, ", _link_timeout.doubleval(), " s"));
    return shard.has_link;
}

void LoadGen::report_link(const std::string &fault) {
    const std::optional<uint16_t> port = _outlet->port_without_link();
    if (!port || _link_failed.exchange(true))
        return;
    click_chatter("%s: %s: the link of port %u %s: check the cable, and that the other end is "
                  "running",
                  name().c_str(), _stop ? "error" : "warning", *port, fault.c_str());
    if (_stop) {
        fail_at_exit();
        router()->please_stop_driver();
    }
}

uint64_t LoadGen::backlog(Shard &shard) {
    uint64_t given = 0;
    for (const Shard &other : _shards)
        given += other.given;
    return _outlet->backlog(given, shard.device_count);
}

/// Asking costs as much as several packets, so it asks only now and then.
bool LoadGen::device_is_full(Shard &shard) {
    constexpr uint64_t packets_between_asking = 64;
    constexpr uint64_t gathered_for_a_burst = 31; // which each other thread may be holding
    if (shard.given < shard.given_when_not_full + packets_between_asking)
        return false;
    const bool full = backlog(shard) > gathered_for_a_burst * (_shards.size() - 1);
    const uint64_t now_ns = _clock.now_ns() - shard.paused_ns;
    shard.device_full_ns += now_ns - shard.full_at_ns.value_or(now_ns);
    shard.full_at_ns = full ? std::optional(now_ns) : std::nullopt;
    if (!full)
        shard.given_when_not_full = shard.given;
    return full;
}

/// Acts on what the handlers have asked for. Returns false if the shard is to sleep, during which
/// its replay's clock stands still.
bool LoadGen::take_orders(Shard &shard) {
    const std::lock_guard hold(_orders_lock);
    const uint64_t now_ns = _clock.now_ns();
    if (shard.paused_at_ns)
        shard.paused_ns += now_ns - *shard.paused_at_ns;
    if (!_active && !shard.done) {
        shard.paused_at_ns = now_ns;
        return false;
    }
    shard.paused_at_ns.reset();
    if (shard.new_rate && shard.source->set_rate(*shard.new_rate, shard.paused_ns)) {
        shard.new_rate.reset();
        shard.device_full_ns = 0;
    }
    shard.has_orders = shard.new_rate.has_value();
    return true;
}

/// A device keeps what it could not send until the same thread calls again. So a shard that has
/// given all its packets goes on calling until all shards' have left, or none has for a second.
bool LoadGen::has_flushed(Shard &shard) {
    const uint64_t waiting = backlog(shard);
    const uint64_t now_ns = _clock.now_ns();
    _shards_flushing += !shard.last_backlog;
    if (std::exchange(shard.last_backlog, waiting) != waiting)
        shard.backlog_since_ns = now_ns;
    return _shards_flushing == _shards.size() &&
           (backlog(shard) == 0 || now_ns - shard.backlog_since_ns > ns_per_second);
}

/// The last shard to finish waits for the packets in flight, and stops the driver.
void LoadGen::finish(Shard &shard) {
    if (_backpressure && !shard.done && !has_flushed(shard))
        return shard.fast_reschedule();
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
    for (const Shard &shard : _shards) {
        ReplayCounts own = shard.source->replayer().counts();
        own.device_full_ns = shard.device_full_ns;
        sum += own;
    }
    return sum;
}

void LoadGen::send(Shard &shard, const MbufSource::Mbufs &mbufs, unsigned count) {
    PacketBatch *batch = wrap_mbufs(
        mbufs.data(), count, _outlet->is_adjacent() ? Annotations::unset : Annotations::cleared);
    const unsigned wrapped = batch ? batch->count() : 0;
    shard.no_buffer += count - wrapped;
    if (batch)
        output_push_batch(0, batch);
    shard.given.store(shard.given + wrapped, std::memory_order_release);
}

/// Each thread takes up the rate at its next poll.
void LoadGen::change_rate(const std::string &text) {
    const Rate rate = parse_rate(text);
    Pacer::check_change(_plan.rate, rate);
    if (_shards_done == _shards.size())
        throw InputError("the replay is not running: for one that goes on, give LOOPS 0");
    const std::lock_guard hold(_orders_lock);
    _rate_text = text;
    for (Shard &shard : _shards) {
        shard.new_rate = rate;
        shard.has_orders = true;
    }
}

void LoadGen::set_active(bool active) {
    {
        const std::lock_guard hold(_orders_lock);
        _active = active;
        for (Shard &shard : _shards)
            shard.has_orders = true;
    }
    if (active)
        for (Shard &shard : _shards)
            shard.reschedule();
}

void LoadGen::add_handlers() {
    const Handlers<LoadGen> handlers{this};
    handlers.button("start", [](LoadGen &self) { self.set_active(true); });
    handlers.read("active", [](LoadGen &self) { return self._active.load(); });
    handlers.write("active",
                   [](LoadGen &self, const String &text) { self.set_active(boolean_in(text)); });
    handlers.read("rate", [](LoadGen &self) {
        const std::lock_guard hold(self._orders_lock);
        return self._rate_text;
    });
    handlers.write("rate", [](LoadGen &self, const String &text) {
        self.change_rate(from_click(cp_unquote(text)));
    });
    handlers.read("link_failed", [](LoadGen &self) { return self._link_failed.load(); });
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
    handlers.read("two_way", [](LoadGen &self) {
        const std::optional<TwoWayCounts> counts = self.counts().two_way;
        return counts ? summary(*counts) : Json();
    });
    handlers.read("zero_copy", [](LoadGen &self) {
        size_t resident = 0;
        for (const Shard &shard : self._shards)
            if (const std::optional<ZeroCopy> &zero_copy = shard.source->zero_copy())
                resident += zero_copy->resident_frames();
            else
                return Json();
        return Json{{"resident_frames", resident}};
    });
    handlers.read("summary", [](LoadGen &self) { return summary(self.counts()); });
    handlers.read("trace", [](LoadGen &self) { return summary(*self._trace); });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel dpdk batch)
EXPORT_ELEMENT(LoadGen)
ELEMENT_MT_SAFE(LoadGen)
