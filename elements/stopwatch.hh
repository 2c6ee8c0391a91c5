#pragma once

#include "support/glue.hh"

#include <click/batchelement.hh>

CLICK_DECLS

/*
=c

Stopwatch

=s counters

counts the cycles that the elements after it take

=d

Passes packets on unchanged, and counts the time-stamp cycles until each push returns. It leaves out
the cycles that later Stopwatches count, so with one before every element, each has the time of one
element. C<nearslice run --per-element> puts them there.

The cost of reading the counter is measured at the start, and subtracted. But each reading waits for
earlier instructions, so the elements overlap less and take longer than they do unwatched.

In an arm of a RingTestbed it leaves out the bursts that the testbed does not time, which are those
of the warm-up and those that met a stall. It does not time packets that are pulled. Use it on one
thread.

=h cycles read-only

The cycles counted so far.

=e

  FromDPDKDevice(0) -> first :: Stopwatch -> EtherMirror -> Stopwatch -> ToDPDKDevice(0);

=a RingTestbed
*/
class Stopwatch : public BatchElement {
public:
    const char *class_name() const override { return "Stopwatch"; }
    const char *port_count() const override { return PORTS_1_1; }

    int initialize(ErrorHandler *errh) override CLICK_COLD;
    void add_handlers() override CLICK_COLD;

    void push(int port, Packet *packet) override;
    void push_batch(int port, PacketBatch *batch) override;

    /// Keeps the cycles counted since the last call, or forgets them.
    void end_burst(bool keep) { _cycles = _kept_cycles = keep ? _cycles : _kept_cycles; }

private:
    template <typename Work>
    void time(Work work);

    int64_t _cycles = 0;
    int64_t _kept_cycles = 0;
    int64_t _inner_cost = 0; ///< what timing no work counts
    int64_t _outer_cost = 0; ///< what it adds, beyond that, to an earlier Stopwatch
};

CLICK_ENDDECLS
