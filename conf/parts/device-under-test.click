// Puts Chain between the two directions of a DPDK port, with a queue for each core.
// A library for forwarding.click and router-napt-lb.click.

define($PORT 0,
       $PLACEMENT auto,         // or stock for the baseline, nearest, nearest-2, farthest...
       $DRIFT auto,             // whether pools follow a core that moves
       $PROFILE "",             // from `nearslice probe`; without one, the cached one
       $OFFSET 0,               // the byte of the frame whose cache line is placed
       $DURATION 0);            // seconds; 0 runs until Ctrl-C. Then it prints the counts

rx :: FromDPDKDevice($PORT)
    -> check :: SliceCheck(director)
    -> chain :: Chain
    -> tx :: ToDPDKDevice($PORT, BURST 1);     // by default it would wait for 32 packets

slices :: SliceInfo(PROFILE $PROFILE);
director :: CacheDirector(rx, PLACEMENT $PLACEMENT, DRIFT $DRIFT, OFFSET $OFFSET);

Script(goto end $(eq $DURATION 0), wait $DURATION, stop);
DriverManager(pause,
    print "placement $(director.placement)",
    print "placed_fraction $(check.placed_fraction)",
    print "moves $(director.moves)",
    print "received $(rx.count)",
    print "missed $(rx.hw_dropped)",
    write chain/print_drops.run,
    print "sent $(tx.count)",
    print "tx_queue_full $(tx.dropped)");
