// The parameters of a replay, and the meter at its end.
// A library for the configurations that have a LoadGen.

define($TRACE trace.pcap,       // or several files, or a folder
       $RATE 200kpps,           // or 10Gbps, 10Gbps-L1, 1Mpps-poisson, 2x, max
       $LOOPS auto,             // one pass, or as many as DURATION takes
       $DURATION 0,             // seconds; 0 for no limit
       $WARM_UP 0,              // seconds of packets that are not timed
       $FRESH_FLOWS false,      // whether each pass opens new flows
       $TWO_WAY false,          // whether servers' packets are sent as replies to what comes back
       $INSIDE "",              // the clients' prefixes; without any, a client is who opens a flow
       $MAX_HOLD 0.1,           // seconds for which a reply waits for its request to come back
       $KEEP_CHECKSUMS false,
       $OVERSIZED segment,      // or cut, skip
       $MAX_GAP 1,              // seconds; longer silences are shortened
       $MEMORY auto,            // a larger trace streams
       $MAX_DECOMPRESSED auto,
       $SAMPLES "",             // a CSV file for every latency sample
       $SAMPLES_HELD 2000000,
       $CAPTURE "");            // a file for what comes back

meter :: LatencyMeter(SOURCE gen, SAMPLES $SAMPLES, SAMPLES_HELD $SAMPLES_HELD, CAPTURE $CAPTURE);

// Prints the outcome. If a device is full at the end, ToDPDKDevice keeps its last packets without
// counting them as dropped, so drops are what it was given less what it sent. What the generator's own
// NIC drops on the way back is not the chain's loss.
report :: Script(TYPE PASSIVE,
    print "sent $(gen.count)",
    print "rx_queue_full $(sub $(gen.count) $(send.count))",
    print "received $(meter.count)",
    print "lost $(max 0 $(sub $(meter.lost) $(back.hw_dropped) $(back.hw_errors)))",
    print "generator_missed $(back.hw_dropped)",
    print "generator_hw_errors $(back.hw_errors)",
    print "generator_nombufs $(back.nombufs)",
    print "duplicated $(meter.duplicated)",
    print "reordered $(meter.reordered)",
    print "foreign $(meter.foreign)",
    print "requested_pps $(gen.requested_pps)",
    print "achieved_pps $(gen.achieved_pps)",
    print "bottleneck $(gen.bottleneck)",
    print "samples $(meter.samples)",
    print "min_ns $(meter.min)",
    print "p50_ns $(meter.percentile 50)",
    print "p99_ns $(meter.percentile 99)",
    print "p99.9_ns $(meter.percentile 99.9)",
    print "two_way $TWO_WAY",
    goto end $(not $TWO_WAY),
    print "replies $(gen.two_way)",
    print "directions $(meter.directions)");
