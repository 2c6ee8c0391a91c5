#pragma once

#include "support/glue.hh"

#include <click/batchelement.hh>

CLICK_DECLS

/*
=c

BusyWork(TIME)

=s test

spends a known time on each packet

=d

Passes packets on unchanged, after computing for TIME, such as C<20ns>, on each. It touches no
memory, and waits for the instructions before it, so its time adds to that of the other elements.
Put it in a copy of a chain to see how small a difference C<nearslice run> finds on your machine.

The work is calibrated once, at the start. TIME may be from 10 ns to 1 ms. Passing through any
element takes a few nanoseconds more, so give the baseline one whose TIME is 0.

=e

  FromDPDKDevice(0) -> BusyWork(20ns) -> ToDPDKDevice(0);

=a RingTestbed, Stopwatch, TestLink
*/
class BusyWork : public BatchElement {
public:
    const char *class_name() const override { return "BusyWork"; }
    const char *port_count() const override { return PORTS_1_1; }

    int configure(Vector<String> &conf, ErrorHandler *errh) override CLICK_COLD;

    Packet *simple_action(Packet *packet) override;
    PacketBatch *simple_action_batch(PacketBatch *batch) override;

private:
    uint64_t _steps = 0;
};

CLICK_ENDDECLS
