// Puts Chain between the two directions of a DPDK port, with a queue for each core.
// A library for forwarding.click and router-napt-lb.click.

define($PORT 0,
       $NDESC 1024,             // in each receive queue; latency under overload grows with it
       $PLACEMENT auto,         // or stock for the baseline, nearest, nearest-2, farthest...
       $DRIFT auto,             // whether pools follow a core that moves
       $PROFILE "",             // from `nearslice probe`; without one, the cached one
       $INSIST false,           // whether to use the function of PROFILE, whatever timing says
       $SIMULATE 0,             // slices to make up, for a machine that shows none
       $OFFSET 0,               // the byte of the frame whose cache line is placed
       $DURATION 0);            // seconds; 0 runs until Ctrl-C. Then it prints the counts

rx :: FromDPDKDevice($PORT, NDESC $NDESC)
    -> check :: SliceCheck(director)
    -> chain :: Chain
    -> tx :: ToDPDKDevice($PORT, NDESC 512, BURST 1);  // by default it would wait for 32 packets

nics :: NICInfo;
slices :: SliceInfo(PROFILE $PROFILE, INSIST $INSIST, SIMULATE $SIMULATE);
director :: CacheDirector(rx, PLACEMENT $PLACEMENT, DRIFT $DRIFT, OFFSET $OFFSET);

Script(goto end $(eq $DURATION 0), wait $DURATION, stop);
DriverManager(pause,
    print "method $(slices.method)",
    print "placement $(director.placement)",
    print "placed_fraction $(check.placed_fraction)",
    print "moves $(director.moves)",
    print "queues $(rx.nb_rx_queues)",
    print "descriptors $NDESC",
    print "link_losses $(nics.link_losses)",
    print "received $(rx.count)",
    print "missed $(rx.hw_dropped)",
    print "hw_errors $(rx.hw_errors)",
    print "nombufs $(rx.nombufs)",
    write chain/print_drops.run,
    print "sent $(tx.count)",
    print "tx_queue_full $(tx.dropped)");
