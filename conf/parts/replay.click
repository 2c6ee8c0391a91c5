// The parameters of a replay, and the meter at its end.
// A library for the configurations that have a LoadGen.

define($TRACE trace.pcap,
       $RATE 200kpps,           // or 10Gbps, 2x, max
       $LOOPS auto,             // one pass, or as many as DURATION takes
       $DURATION 0,             // seconds; 0 for no limit
       $CAPTURE "");            // a file for what comes back

meter :: LatencyMeter(CAPTURE $CAPTURE);

// Prints the outcome. If a device is full at the end, ToDPDKDevice keeps its last packets without
// counting them as dropped, so drops are what it was given less what it sent.
report :: Script(TYPE PASSIVE,
    print "sent $(gen.count)",
    print "rx_queue_full $(sub $(gen.count) $(send.count))",
    print "received $(meter.count)",
    print "requested_pps $(gen.requested_pps)",
    print "achieved_pps $(gen.achieved_pps)",
    print "min_ns $(meter.min)",
    print "p50_ns $(meter.percentile 50)",
    print "p99_ns $(meter.percentile 99)",
    print "p99.9_ns $(meter.percentile 99.9)");
