#pragma once

#include "partition/class_switcher.hh"
#include "support/glue.hh"

#include <click/batchelement.hh>
#include <click/task.hh>

CLICK_DECLS

/*
=c

CachePartition(WAYS [, I<keywords> THREAD, REQUIRED])

=s threads

runs a thread, or a stretch of the graph, in a cache partition

=d

Confines a thread to some ways of the last-level cache, with Intel's Cache Allocation Technology
(CAT). WAYS is a hexadecimal mask of last-level-cache ways, or C<default>. Elements with the same
mask share a class, which is made in resctrl at start-up and removed at the end.

In a push path, the thread enters the partition for each batch, and returns to its last one when the
elements downstream have finished. So the stretch ends at a queue, a device or another
CachePartition. Entering and returning each cost a system call, unless the thread is in that class
already.

With no connections, it puts one thread in the partition for good.

Keyword arguments are:

=over 8

=item THREAD

Integer. The thread that an element with no connections acts on. Default is the element's own.

=item REQUIRED

Boolean. If false, a machine without CAT gives a warning, and packets pass as they are. Default is
true.

=back

=h active read-only

Whether the machine has CAT, so that the partition is in force.

=h switches read-only

How many times any thread of the process has changed class.

=h failures read-only

How many times the kernel has refused this element a change of class. The packets pass all the same.

=e

  CachePartition(0x7c0);
  FromDPDKDevice(0) -> CheckFrame -> CachePartition(0x03c) -> NAPT(ADDRESS 192.0.2.1)
      -> CachePartition(0x7c0) -> ToDPDKDevice(0);

=a CacheDirector
*/
class CachePartition : public BatchElement {
public:
    CachePartition() : _task(this) {}

    const char *class_name() const override { return "CachePartition"; }
    const char *port_count() const override { return "0-1/="; }
    const char *processing() const override { return PUSH; }

    int configure(Vector<String> &conf, ErrorHandler *errh) override CLICK_COLD;
    int initialize(ErrorHandler *errh) override CLICK_COLD;
    void cleanup(CleanupStage) override CLICK_COLD { _switcher.reset(); }
    void add_handlers() override CLICK_COLD;

    bool run_task(Task *) override;
    void push(int port, Packet *packet) override;
    void push_batch(int port, PacketBatch *batch) override;

private:
    /// Returns the class that the thread was in.
    unsigned enter(unsigned number);

    std::optional<nearslice::WayMask> _ways;
    int _thread = -1;
    bool _required = true;
    std::shared_ptr<nearslice::ClassSwitcher> _switcher;
    unsigned _class = 0;
    std::atomic<uint64_t> _failures{0};
    Task _task;
};

CLICK_ENDDECLS
