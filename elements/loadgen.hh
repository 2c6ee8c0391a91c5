#pragma once

#include "chain/verdict.hh"
#include "loadgen/mbuf_source.hh"
#include "support/pool_owner.hh"

#include <click/batchelement.hh>
#include <click/task.hh>

CLICK_DECLS

/*
=c

LoadGen(FILE [, I<keywords> RATE, LOOPS, DURATION, POOL, QUEUE, ACTIVE, STOP])

=s traces

replays a capture at a set rate, with a timestamp in each packet

=d

Loads FILE, a pcap or pcapng capture, plain or gzip-compressed, and pushes its packets as Ethernet
frames in DPDK buffers. Click must run with B<--dpdk>. LoadGen polls the clock, so it keeps its
thread busy.

Loading repairs wrong checksums, fills out truncated packets with zeros, and cuts frames over
2,048 bytes into TCP segments or IPv4 fragments. Each is counted in the C<trace> handler.

The last 18 bytes of each IPv4 TCP or UDP payload are replaced by a stamp for LatencyMeter, which
leaves every checksum valid. A shorter payload is lengthened first. Other frames go unstamped.

Every packet is scheduled against the start. After a stall, the packets that are overdue go out in
bursts of up to 32, and their stamps record how late they were.

Keyword arguments are:

=over 8

=item RATE

Packets per second (C<200kpps>), bits per second of frames without preamble, FCS or gap
(C<10Gbps>), a multiple of the capture's own speed (C<2x>; gaps over a second count as one
second), or C<max>. Default is C<1x>.

=item LOOPS

Passes over the capture, or 0 for no limit. Default is C<auto>: 1, or 0 if there is a DURATION.

=item DURATION

Seconds after which to end, or 0 for no limit. Default is 0.

=item POOL

A SlicePool or CacheDirector to take buffers from. With a CacheDirector, and a ring device between
the two, LoadGen's core stands in for a NIC's DMA. By default LoadGen has a stock pool of its own.

=item QUEUE

Integer. The receive queue whose pool to use, if POOL is a CacheDirector. Default is 0.

=item ACTIVE

Boolean. If false, wait for the C<start> handler. Default is true.

=item STOP

Boolean. If true, stop the driver after the last packet. Default is false.

=back

=h start write-only

Starts the replay.

=h done read-only

Whether the last packet has been sent.

=h count read-only

The number of packets sent.

=h drop_reasons read-only

As JSON, the number of those that Click had no memory to carry, as C<no_buffer>.

=h requested_pps, achieved_pps read-only

The packet rate that the schedule asked for, and the rate at which the packets really left.

=h summary read-only

The counts and rates as JSON.

=h trace read-only

What loading did to the capture, as JSON.

=e

  LoadGen(campus.pcap, RATE 10Gbps, DURATION 5, STOP true) -> ToDPDKDevice(0);
  FromDPDKDevice(0) -> meter :: LatencyMeter;

=a LatencyMeter, CacheDirector, SlicePool
*/
class LoadGen : public BatchElement {
public:
    LoadGen();

    const char *class_name() const override { return "LoadGen"; }
    const char *port_count() const override { return PORTS_0_1; }
    const char *processing() const override { return PUSH; }

    int configure(Vector<String> &conf, ErrorHandler *errh) override CLICK_COLD;
    int initialize(ErrorHandler *errh) override CLICK_COLD;
    void add_handlers() override CLICK_COLD;

    bool run_task(Task *task) override;

private:
    void send(const nearslice::MbufSource::Mbufs &mbufs, unsigned count);
    nearslice::ReplayCounts counts() const { return _source->replayer().counts(); }

    Task _task;
    nearslice::ReplayPlan _plan;
    nearslice::PoolOwner *_owner = nullptr;
    unsigned _queue = 0;
    bool _active = true;
    bool _stop = false;
    std::optional<nearslice::ReplayTrace> _trace;
    std::optional<nearslice::MbufSource> _source;
    nearslice::Verdicts _verdicts;
};

CLICK_ENDDECLS
