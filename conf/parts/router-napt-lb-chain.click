// Router, NAPT and load balancer, as in section 5.2 of the CacheDirector paper.
// A library: it defines Chain, for Ethernet frames in and out.
//
// Both directions share one link, and frames go back to the MAC address that they came from. For a
// router between real hosts, with ARP and ICMP errors, see gateway.click.

define($ROUTES "",              // a routes file
       $ROUTE_COUNT 3120,       // without one, this many routes and a default route are made up
       $PUBLIC 203.0.113.1,     // the NAPT's address
       $BACKEND1 198.51.100.1,
       $BACKEND2 198.51.100.2,
       $POLICY round-robin,     // or maglev
       $FLOWS 131072,           // the most on each core
       $NAPT_SEED 1,            // the same seed gives the same ports
       $STEER true,             // whether the NAPT asks the NIC to deliver packets to their owner
       $BYPASS false);          // whether IPv6 and non-IP frames are sent back, or dropped

elementclass Chain {
    frames :: CheckFrame(BYPASS $BYPASS);
    route :: RouteLookup(FILE $ROUTES, GENERATE $ROUTE_COUNT);
    ttl :: DecIPTTL;
    nat :: NAPT(ADDRESS $PUBLIC, CAPACITY $FLOWS, STEER $STEER, SEED $NAPT_SEED);
    lb :: FlowBalancer(BACKEND $BACKEND1, BACKEND $BACKEND2, POLICY $POLICY, CAPACITY $FLOWS);
    out :: EtherMirror -> output;

    input -> frames -> direction :: IPClassifier(dst host $PUBLIC, -);
    frames [1] -> out;

    // Requests.
    direction [1] -> route -> ttl -> nat -> lb -> out;

    // Replies undo the two rewrites. Their inside destination is on the link.
    direction [0] -> reply_ttl :: DecIPTTL -> [1] lb [1] -> [1] nat [1] -> out;

    print_drops :: Script(TYPE PASSIVE,
        print "frame_drops $(frames.drop_reasons)",
        print "ttl_expired $(add $(ttl.drops) $(reply_ttl.drops))",
        print "route_drops $(route.drop_reasons)",
        print "nat_drops $(nat.drop_reasons)",
        print "lb_drops $(lb.drop_reasons)",
        print "held $(add $(nat.held) $(lb.held))");
}
