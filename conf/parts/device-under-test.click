// Puts Chain between the two directions of a DPDK port, with a queue for each core.
// A library for forwarding.click and router-napt-lb.click.

define($PORT 0,
       $PLACEMENT nearest,      // or stock for the baseline, auto, farthest
       $OFFSET 0,               // the byte of the frame whose cache line is placed
       $DURATION 10years);      // then print the counts and stop

rx :: FromDPDKDevice($PORT)
    -> check :: SliceCheck(director)
    -> chain :: Chain
    -> tx :: ToDPDKDevice($PORT, BURST 1);     // by default it would wait for 32 packets

director :: CacheDirector(rx, PLACEMENT $PLACEMENT, OFFSET $OFFSET);

Script(wait $DURATION, stop);
DriverManager(pause,
    print "placement $(director.placement)",
    print "placed_fraction $(check.placed_fraction)",
    print "received $(rx.count)",
    print "missed $(rx.hw_dropped)",
    print "sent $(tx.count)",
    print "tx_queue_full $(tx.dropped)");
