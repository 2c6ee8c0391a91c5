#include "ringtestbed.hh"

#include "sliceinfo.hh"
#include "support/host.hh"
#include "support/replay_arguments.hh"

#include <click/args.hh>
#include <click/bitvector.hh>
#include <click/master.hh>
#include <click/standard/scheduleinfo.hh>
#include <malloc.h>

CLICK_DECLS
using namespace nearslice;

RingTestbed::RingTestbed() : _generator(this), _chains(this) {
    in_batch_mode = BATCH_MODE_YES;
}

int RingTestbed::configure(Vector<String> &conf, ErrorHandler *errh) {
    mallopt(M_PERTURB, 0); // `nearslice` sets it for the constructors, and it would slow the chains
    String placement_list;
    String drift = "auto";
    String samples_list;
    String capture;
    uint64_t held = SampleLog::default_capacity;
    ReplayArguments replay;
    Args args(conf, this, errh);
    args.read_mp("FILE", TraceArg(), _config.trace)
        .read_mp("PLACEMENTS", AnyArg(), placement_list)
        .read("DRIFT", WordArg(), drift)
        .read("RING", _config.ring_depth)
        .read("BURST", _config.burst)
        .read("CLDEMOTE", _config.demote_headers)
        .read("SAMPLES", AnyArg(), samples_list)
        .read("SAMPLES_HELD", held)
        .read("CAPTURE", StringArg(), capture);
    if (replay.read(args).complete() < 0)
        return -1;
    Vector<String> placements;
    Vector<String> samples;
    cp_spacevec(placement_list, placements);
    cp_spacevec(samples_list, samples);
    if (placements.size() != noutputs() || (!samples.empty() && samples.size() != noutputs()))
        return errh->error(
            "there are %d arms: give each a placement, and a file if any has SAMPLES", noutputs());
    if (capture && noutputs() > 1)
        return errh->error("CAPTURE saves one arm's packets: leave out the other arms");
    if (master()->nthreads() < 2)
        return errh->error("the generator and the chains need a thread each: give DPDK two cores");

    return report_errors(errh, [&] {
        require_dpdk();
        check_receiver(_config);
        _config.plan = replay.plan();
        _config.seed = _config.plan.seed;
        _config.drift = parse_drift(from_click(drift));
        const std::vector<std::string> inputs = input_files(router());
        for (int arm = 0; arm < noutputs(); ++arm) {
            const MeterFiles files = {from_click(capture),
                                      samples.empty() ? "" : from_click(cp_unquote(samples[arm])),
                                      held};
            for (const std::string &path : {files.capture, files.samples})
                refuse_to_overwrite(path, inputs);
            _config.arms.push_back(
                {Placement::parse(from_click(cp_unquote(placements[arm]))), files});
        }
    });
}

bool RingTestbed::get_spawning_threads(Bitvector &threads, bool, int) {
    threads[chain_thread()] = true;
    return true;
}

int RingTestbed::initialize(ErrorHandler *errh) {
    return report_errors(errh, [&] {
        _config.format = host_mbuf_format();
        _config.chain_cpu = thread_cpus()[chain_thread()];
        _config.held_by_chain = mbufs_held_downstream({this}) / noutputs();
        _testbed = new Testbed(_config, SliceInfo::map());
        _passed.reserve(1024);
        _stopwatches = elements_of_class<Stopwatch>(router());
        ScheduleInfo::initialize_task(this, &_generator, true, errh);
        ScheduleInfo::initialize_task(this, &_chains, true, errh);
        _generator.move_thread((chain_thread() + 1) % master()->nthreads());
    });
}

void RingTestbed::cleanup(CleanupStage stage) {
    if (stage >= CLEANUP_ROUTER_INITIALIZED)
        report_errors(ErrorHandler::default_handler(), [&] { _testbed->finish(); });
}

/// Returns whether a chain has a task that is waiting for the thread.
bool RingTestbed::chain_has_work() const {
    const RouterThread &thread = *_chains.thread();
    for (Task *task = thread.task_begin(); task != thread.task_end(); task = thread.task_next(task))
        if (task != &_chains)
            return true;
    return false;
}

bool RingTestbed::run_task(Task *task) {
    constexpr uint64_t patience_ns = 100'000;
    if (task == &_chains) {
        const uint64_t now_ns = _testbed->serve(
            chain_has_work() ? 0 : patience_ns,
            [this](unsigned arm, rte_mbuf **mbufs, unsigned count) { process(arm, mbufs, count); },
            [this](unsigned arm, bool is_timed) {
                send_back(arm);
                for (Stopwatch *stopwatch : _stopwatches)
                    stopwatch->end_burst(is_timed);
            });
        // Click looks at its timers after some thousands of tasks, and this one may be long.
        if (now_ns - _timers_run_ns >= patience_ns) {
            _timers_run_ns = now_ns;
            task->thread()->timer_set().run_timers(task->thread(), master());
        }
    } else if (!_testbed->generate()) {
        router()->please_stop_driver();
        return false;
    }
    task->fast_reschedule();
    return true;
}

void RingTestbed::process(unsigned arm, rte_mbuf **mbufs, unsigned count) {
    for (unsigned i = 0; i < count; ++i)
        __builtin_prefetch(rte_pktmbuf_mtod(mbufs[i], void *));
    PacketBatch *batch = wrap_mbufs(mbufs, count);
    if (const unsigned wrapped = batch ? batch->count() : 0; unlikely(wrapped < count))
        _testbed->count_drops(arm, Verdict::no_buffer, count - wrapped);
    _arm_in_burst = static_cast<int>(arm);
    if (batch)
        output_push_batch(static_cast<int>(arm), batch);
    _arm_in_burst = -1;
}

void RingTestbed::push(int arm, Packet *packet) {
    packet->set_next(nullptr);
    push_batch(arm, PacketBatch::make_from_packet(packet));
}

/// During a burst this only keeps the packets, so that sending them is not counted as service time.
void RingTestbed::push_batch(int arm, PacketBatch *batch) {
    if (unlikely(click_current_cpu_id() != static_cast<unsigned>(chain_thread()))) {
        _left_the_thread = true;
        batch->kill();
        return router()->please_stop_driver();
    }
    _passed.push_back(batch->first());
    if (arm != _arm_in_burst)
        send_back(arm);
}

void RingTestbed::send_back(unsigned arm) {
    Testbed::Mbufs mbufs;
    for (Packet *next : _passed)
        while (next) {
            unsigned count = 0;
            while (next && count < mbufs.size())
                if (rte_mbuf *mbuf = unwrap_packet(std::exchange(next, next->next())))
                    mbufs[count++] = mbuf;
                else
                    _testbed->count_drops(arm, Verdict::no_buffer, 1);
            _testbed->send_back(arm, mbufs.data(), count);
        }
    _passed.clear();
}

void RingTestbed::add_handlers() {
    Handlers<RingTestbed>{this}.read("summary", [](RingTestbed &self) {
        const char *failure =
            "a chain sends from another thread: keep its tasks on the default one";
        return Json{{"arms", self._testbed->records()},
                    {"failure", self._left_the_thread ? failure : ""}};
    });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel dpdk batch)
EXPORT_ELEMENT(RingTestbed)
ELEMENT_MT_SAFE(RingTestbed)
