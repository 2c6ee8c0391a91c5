// Joins a generator on the first CORES threads to Chain on the next CORES, with two ring devices.
// A library for the configurations in local/.
//
// A ring device passes mbufs without copying them. The generator fills buffers from the pool
// that CacheDirector bound to the chain's queue, so its core does what a NIC's DMA would.
// BURST 1 sends each batch at once; by default ToDPDKDevice would wait for 32 packets or a timer.

define($CORES 1,
       $PLACEMENT auto,         // or stock for the baseline, nearest, nearest-2, farthest...
       $DRIFT auto,             // whether pools follow a core that moves
       $PROFILE "",             // from `nearslice probe`; without one, the cached one
       $OFFSET 0);              // the byte of the frame whose cache line is placed

DPDKInfo(1023);                 // FastClick's own pool goes unused
slices :: SliceInfo(PROFILE $PROFILE);
director :: CacheDirector(rx, PLACEMENT $PLACEMENT, DRIFT $DRIFT, OFFSET $OFFSET);

gen :: LoadGen($TRACE, RATE $RATE, LOOPS $LOOPS, DURATION $DURATION, WARM_UP $WARM_UP,
               FRESH_FLOWS $FRESH_FLOWS, KEEP_CHECKSUMS $KEEP_CHECKSUMS, OVERSIZED $OVERSIZED,
               MAX_GAP $MAX_GAP, MEMORY $MEMORY, MAX_DECOMPRESSED $MAX_DECOMPRESSED,
               TWO_WAY $TWO_WAY, INSIDE $INSIDE, MAX_HOLD $MAX_HOLD,
               THREADS $CORES, POOL director, DRAIN 0, QUIET true, ACTIVE false, STOP true)
    -> send :: ToDPDKDevice(0, N_QUEUES $CORES, BURST 1, BLOCKING false);

rx :: FromDPDKDevice(0, N_QUEUES $CORES, MAXTHREADS $CORES, THREADOFFSET $CORES, NUMA false)
    -> check :: SliceCheck(director)
    -> chain :: Chain
    -> forwarded :: CounterMP
    -> tx :: ToDPDKDevice(1, N_QUEUES $CORES, BURST 1, BLOCKING false);

back :: FromDPDKDevice(1, N_QUEUES $CORES, MAXTHREADS $CORES, THREADOFFSET 0, NUMA false) -> meter;

DriverManager(
    wait 20ms,                  // until the chain is polling
    write gen.start,
    pause,

    // Wait for the packets in flight, for two seconds at most.
    set tries 0,
    label drain,
    set tries $(add $tries 1),
    set in_flight $(add $(sub $(send.count) $(rx.count)) $(sub $(tx.count) $(meter.count))),
    wait 10ms,
    goto drain $(and $(ne $in_flight 0) $(lt $tries 200)),

    write report.run,
    write chain/print_drops.run,
    print "tx_queue_full $(sub $(forwarded.count) $(tx.count))",
    print "placement $(director.placement)",
    print "placed_fraction $(check.placed_fraction)",
    stop);
