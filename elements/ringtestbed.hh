#pragma once

#include "loadgen/testbed.hh"
#include "stopwatch.hh"
#include "support/glue.hh"

#include <click/batchelement.hh>
#include <click/task.hh>

CLICK_DECLS

/*
=c

RingTestbed(FILE, PLACEMENTS [, I<keywords> RATE, LOOPS, DURATION, WARM_UP, DRIFT, SEED, ...])

=s test

compares chains and placements on one capture, in turns

=d

Replays the capture FILE through several chains, and measures each. Output I<n> leads to the chain
of arm I<n>, which must return its packets to input I<n>. C<nearslice run> is built on this element.

All the chains run on the element's home thread, and a generator on the next thread. Two rings join
them. The arms take turns of 2 ms in random order, so that changes in the machine fall on all alike.
Each arm has its own mbuf pool, and gets the whole capture at the full rate by a clock that stops
during the other arms' turns. The element stops the driver when all have finished.

It measures each arm's latency as LatencyMeter does, and its service time, which is the time for
which the chain has each packet. It also watches both threads for stalls, and gives the latency of
the packets that met none.

Keyword arguments are:

=over 8

=item PLACEMENTS

The placement of each arm's pool, as for CacheDirector, with spaces between them.

=item FILE, RATE, LOOPS, DURATION, WARM_UP, FRESH_FLOWS, TWO_WAY, INSIDE, MAX_HOLD, KEEP_CHECKSUMS,
OVERSIZED, MAX_GAP, MEMORY, MAX_DECOMPRESSED

As for LoadGen. They hold for each arm. With TWO_WAY, each arm's replies follow the translations of
its own chain.

=item DRIFT

As for CacheDirector.

=item SEED

Integer. It decides the order of the turns, and the gaps of a Poisson rate. Default is 1.

=item RING

Integer. How many buffers the generator goes round, as a NIC goes round its descriptors. It is a
power of two from 64 to 32,768. As many packets can wait for a chain, and at least 2,048. Default is
512.

=item BURST

Integer. The generator holds packets back until it has so many, as a NIC that coalesces does. The
wait counts as latency. It is from 1 to 32. Default is 1.

=item CLDEMOTE

Boolean. If true, the generator moves each header from its own caches to the last-level cache, where
DDIO would put it. The processor must have the CLDEMOTE instruction. Default is false.

=item SAMPLES, SAMPLES_HELD, CAPTURE

As for LatencyMeter. SAMPLES names a file for each arm, with spaces between them. CAPTURE needs a
testbed of one arm.

=back

=h summary read-only

The measurements of each arm, as JSON, and any C<failure> that ended the run. Read it once the
driver has stopped.

=e

  testbed :: RingTestbed(campus.pcap, stock nearest, RATE 10kpps);
  testbed [0] -> EtherMirror -> [0] testbed;
  testbed [1] -> EtherMirror -> [1] testbed;

=a LoadGen, LatencyMeter, CacheDirector, Stopwatch
*/
class RingTestbed : public BatchElement {
public:
    RingTestbed();

    const char *class_name() const override { return "RingTestbed"; }
    const char *port_count() const override { return "1-/="; }
    const char *processing() const override { return PUSH; }
    const char *flow_code() const override { return "x/y"; }

    int configure(Vector<String> &conf, ErrorHandler *errh) override CLICK_COLD;
    int initialize(ErrorHandler *errh) override CLICK_COLD;
    void cleanup(CleanupStage stage) override CLICK_COLD;
    void add_handlers() override CLICK_COLD;
    bool get_spawning_threads(Bitvector &threads, bool is_output, int port) override;

    bool run_task(Task *task) override;
    void push(int arm, Packet *packet) override;
    void push_batch(int arm, PacketBatch *batch) override;

private:
    /// The chains' own tasks and timers are on the home thread, unless they are scheduled
    /// elsewhere.
    int chain_thread() const { return home_thread_id(); }
    bool chain_has_work() const;
    void process(unsigned arm, rte_mbuf **mbufs, unsigned count);
    void send_back(unsigned arm);

    nearslice::TestbedConfig _config;
    nearslice::Testbed *_testbed = nullptr; ///< the chains may hold its mbufs after it has gone
    std::vector<Stopwatch *> _stopwatches;
    Task _generator;
    Task _chains;
    alignas(nearslice::line_bytes) std::vector<Packet *> _passed;
    uint64_t _timers_run_ns = 0;
    int _arm_in_burst = -1;
    bool _left_the_thread = false;
};

CLICK_ENDDECLS
