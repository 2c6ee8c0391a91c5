#pragma once

#include "port/shared_queues.hh"
#include "support/glue.hh"

#include <click/batchelement.hh>
#include <click/task.hh>
#include <click/timer.hh>

CLICK_DECLS

/*
=c

QueuePoller(PORT, QUEUE [, I<keywords> ACTIVE])

=s netdevices

receives from a port of another process, on a core that can stop and start

=d

Pushes the packets of one receive queue of a DPDK port, as FromDPDKDevice does, for a secondary
process whose primary has set the port up. C<nearslice metron agent> gives a chain one for each port
and core. StaticThreadSched chooses its thread.

Unlike FromDPDKDevice, it can stand in for other cores' pollers, so that no queue is left unread
when a core stops. It also keeps the threads of a process from mapping a memif peer's memory at the
same time, which would crash them.

Keyword arguments are:

=over 8

=item ACTIVE

Boolean. Whether it polls. Default is true.

=back

=h active read/write

Whether it polls. A burst that has been taken is still pushed.

=h other_queues write-only

Further queues of the port, with spaces between them. It polls one of them after each poll of its
own.

=h count read-only

The number of packets received.

=h drop_reasons read-only

As JSON, the number of those that Click had no memory to carry, as C<no_buffer>.

=h carrier read-only

Whether the link is up, as far as this process can tell: only a memif device is ever down.

=h load read-only

Two counts of cycles: those that its thread has spent on the packets of any QueuePoller and on those
that a NAPT has handed to it, and the time. The load between two readings is the ratio of their
rises.

=e

  first :: QueuePoller(0, 0) -> out :: ToDPDKDevice(0);
  second :: QueuePoller(0, 1, ACTIVE false) -> out;
  StaticThreadSched(first 0, second 1);
  Script(write first.other_queues 1);

=a FromDPDKDevice, PortControl
*/
class QueuePoller : public BatchElement {
public:
    QueuePoller() : _task(this), _link_timer(this) { in_batch_mode = BATCH_MODE_YES; }

    const char *class_name() const override { return "QueuePoller"; }
    const char *port_count() const override { return PORTS_0_1; }
    const char *processing() const override { return PUSH; }

    int configure(Vector<String> &conf, ErrorHandler *errh) override CLICK_COLD;
    int initialize(ErrorHandler *errh) override CLICK_COLD;
    void add_handlers() override CLICK_COLD;

    bool run_task(Task *task) override;
    void run_timer(Timer *timer) override;

    uint16_t port() const { return _port; }

private:
    bool poll(uint16_t queue);
    uint16_t checked(int queue) const;

    uint16_t _port = 0;
    uint16_t _queue = 0;
    std::shared_ptr<nearslice::SharedQueues> _queues;
    std::atomic<bool> _active{true};

    nearslice::SpinLock _others_lock;
    std::vector<uint16_t> _others;
    size_t _turn = 0;

    uint64_t _count = 0;
    uint64_t _no_buffer = 0;
    Task _task;
    Timer _link_timer;
};

CLICK_ENDDECLS
