// The parameters of a replay, and the meter at its end.
// A library for the configurations that have a LoadGen.

define($TRACE trace.pcap,
       $RATE 200kpps,           // or 10Gbps, 2x, max
       $LOOPS 1,                // 0 for no limit
       $DURATION 0,             // seconds; 0 for no limit
       $CAPTURE "");            // a file for what comes back

meter :: LatencyMeter(CAPTURE $CAPTURE);

// Prints the outcome. Latencies are in nanoseconds.
report :: Script(TYPE PASSIVE,
    print "sent $(gen.count)",
    print "send_queue_full $(send.dropped)",
    print "received $(meter.count)",
    print "requested_pps $(gen.requested_pps)",
    print "achieved_pps $(gen.achieved_pps)",
    print "min_ns $(meter.min)",
    print "p50_ns $(meter.percentile 50)",
    print "p99_ns $(meter.percentile 99)",
    print "p99.9_ns $(meter.percentile 99.9)");
