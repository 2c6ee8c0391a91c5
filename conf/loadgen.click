// LoadGen on a DPDK port, measuring what comes back on it.
//
// On a NIC that is cabled to forwarding.click or router-napt-lb.click:
//   click --dpdk -l 0 -a 0000:17:00.0 -- loadgen.click TRACE=campus.pcap RATE=10Gbps LOOPS=10
// On a ring device, which returns what it is sent. That gives the loopback latency:
//   click --dpdk -l 0 --no-huge -m 512 --no-pci --vdev net_ring0 -- loadgen.click TRACE=campus.pcap
//
// Captures hold real addresses: never replay one on to a live network.
// The other parameters are at the top of the library.

require(package "nearslice");
require(library parts/replay.click);

define($PORT 0,
       $THREADS 1,              // that send, each its share of the flows
       $RECEIVERS $THREADS,     // they have threads of their own, if DPDK has enough
       $NDESC 4096,             // in each receive queue
       $QUEUES -1,              // as FastClick chooses; a memif peer needs as many as it has
       $SETTLE 2s,              // before the first packet, for the other end to start
       $LINK_TIMEOUT 10s,       // after that, for the link to come up
       $GENERATOR,              // any more of LoadGen's keywords, like MTU 0
       $DRAIN 200ms,            // the silence after which no more is expected back
       $JSON false,             // whether the report ends with the summaries of meter and gen
       $LINGER 0);              // after the report: a memif peer can crash if it is left polling

gen :: LoadGen($TRACE, RATE $RATE, LOOPS $LOOPS, DURATION $DURATION, WARM_UP $WARM_UP,
               FRESH_FLOWS $FRESH_FLOWS, KEEP_CHECKSUMS $KEEP_CHECKSUMS, OVERSIZED $OVERSIZED,
               MAX_GAP $MAX_GAP, MEMORY $MEMORY, MAX_DECOMPRESSED $MAX_DECOMPRESSED,
               TWO_WAY $TWO_WAY, INSIDE $INSIDE, MAX_HOLD $MAX_HOLD,
               THREADS $THREADS, LINK_TIMEOUT $LINK_TIMEOUT, DRAIN $DRAIN,
               QUIET true, ACTIVE false, STOP true, $GENERATOR)
    -> send :: ToDPDKDevice($PORT, BURST 1, BLOCKING false, N_QUEUES $QUEUES);

back :: FromDPDKDevice($PORT, NDESC $NDESC, N_QUEUES $QUEUES, MINQUEUES $THREADS,
                       MAXTHREADS $RECEIVERS, THREADOFFSET $THREADS) -> meter;
NICInfo;

DriverManager(wait $SETTLE, write gen.start, pause, write report.run,
    print "link_failed $(gen.link_failed)",
    goto linger $(not $JSON), print $(meter.summary), print $(gen.summary),
    label linger, wait $LINGER, stop);
