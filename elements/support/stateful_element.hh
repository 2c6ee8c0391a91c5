// The base class of NAPT and FlowBalancer. It drives an engine that has state for each thread, and
// runs a task on each thread for the engine's housekeeping.
#pragma once

#include "flow/flow_engine.hh"
#include "flow/flow_state.hh"
#include "flow/table_memory.hh"
#include "support/burst_element.hh"

#include <click/task.hh>
#include <click/timer.hh>
#include <deque>

namespace nearslice {

class StatefulElement : public BurstElement {
public:
    StatefulElement() : BurstElement(Access::rewrites) {}

    void add_handlers() override CLICK_COLD;
    void cleanup(CleanupStage stage) override CLICK_COLD;

    void push_burst(int port, Burst &burst, Condition condition) final;

    /// Returns each thread's core, or -1 for a thread that the configuration did not lead us to
    /// expect.
    const std::vector<int> &core_by_thread() const { return _core_by_thread; }

    /// Returns the most packets that it can hold on one thread.
    virtual size_t max_held() const { return 2 * Fragments::max_held; }

protected:
    /// Reads CAPACITY, PLACEMENT and the timeouts, and completes `args`.
    int finish_configure(Args &args, uint32_t &capacity, Timeouts &timeouts, ErrorHandler *errh);

    /// Returns the threads that reach any input.
    Bitvector arriving_threads();

    /// Numbers those threads as cores, and says where each one's tables go.
    std::vector<TableLocation> assign_cores();

    /// Starts the tasks.
    void start(FlowEngine &engine, ErrorHandler *errh);

    void translate(unsigned core, Direction direction, Burst &burst, Condition condition);
    void wake(unsigned core) { _workers[core].task.reschedule(); }

    /// Acts on the engine's verdicts.
    virtual void finish(unsigned core, Direction direction, Burst &burst, Condition condition) = 0;

    /// Does any further work of a core's task. Returns whether to run again at once.
    virtual bool poll(unsigned, bool & /*worked*/) { return false; }

    virtual size_t held() const { return _engine->held(); }

    /// Copies the destination of each translated packet to its annotation, where ARPQuerier looks.
    static void annotate_destinations(Burst &burst);

    /// Warns of the flows that a hot-swap could not keep, if there are any.
    static void report_lost_flows(size_t lost, const char *cause, ErrorHandler *errh);

private:
    struct alignas(line_bytes) Worker {
        Worker(StatefulElement *owner, unsigned number, int thread);

        StatefulElement *element;
        unsigned core;
        bool housekeeping_due = false;
        Task task;
        Timer timer;
    };

    bool work(Worker &worker);

    FlowEngine *_engine = nullptr;
    Placement _placement{Placement::stock};
    std::vector<int> _core_by_thread;
    std::deque<Worker> _workers;
};

} // namespace nearslice
