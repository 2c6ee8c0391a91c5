// Router, NAPT and load balancer, as in section 5.2 of the CacheDirector paper.
// A library: it defines Chain, for Ethernet frames in and out. IPv6 is routed and balanced, and
// passes the NAPT untranslated.
//
// Both directions share one link, and frames go back to the MAC address that they came from. For a
// router between real hosts, with ARP and ICMP errors, see gateway.click.

define($ROUTES "",              // a routes file
       $ROUTE_COUNT 3120,       // without one, this many IPv4 routes are made up, and some for IPv6
       $PUBLIC 203.0.113.1,     // the NAPT's address, or a prefix or range of up to 256
       $BACKEND1 198.51.100.1,
       $BACKEND2 198.51.100.2,
       $IPV6_BACKEND1 2001:db8:5100::1,
       $IPV6_BACKEND2 2001:db8:5100::2,
       $POLICY round-robin,     // or maglev
       $FLOWS 131072,           // the most IPv4 flows on each core
       $IPV6_FLOWS 131072,
       $NAPT_SEED 1,            // the same seed gives the same ports
       $STEER true,             // whether the NAPT asks the NIC to deliver packets to their owner
       $FUSED true,             // whether known flows take one step instead of four
       $IPV6 auto,              // whether IPv6 is carried; auto does so unless it can bypass
       $BYPASS false);          // whether frames that are not carried are sent back, or dropped

elementclass Chain {
    frames :: CheckFrame(IPV6 $IPV6, BYPASS $BYPASS);
    direction :: ReplyClassifier(PUBLIC $PUBLIC, BACKEND $IPV6_BACKEND1, BACKEND $IPV6_BACKEND2);
    fused :: FusedPath(ACTIVE $FUSED);
    route :: RouteLookup(FILE $ROUTES, GENERATE $ROUTE_COUNT);
    ttl :: DecTTL;
    nat :: NAPT(ADDRESS $PUBLIC, CAPACITY $FLOWS, STEER $STEER, SEED $NAPT_SEED);
    lb :: FlowBalancer(BACKEND $BACKEND1, BACKEND $BACKEND2,
                       BACKEND $IPV6_BACKEND1, BACKEND $IPV6_BACKEND2,
                       POLICY $POLICY, CAPACITY $FLOWS, IPV6_CAPACITY $IPV6_FLOWS);
    out :: EtherMirror -> output;

    input -> frames -> direction;
    frames [1] -> out;

    // Requests.
    direction [0] -> fused -> out;
    fused [1] -> route -> ttl -> nat -> lb -> [1] fused;

    // Replies undo the two rewrites. Their inside destination is on the link.
    direction [1] -> reply_ttl :: DecTTL -> [1] lb [1] -> [1] nat [1] -> out;

    print_drops :: Script(TYPE PASSIVE,
        print "frame_drops $(frames.drop_reasons)",
        print "fused_drops $(fused.drop_reasons)",
        print "ttl_expired $(add $(ttl.drops) $(reply_ttl.drops))",
        print "route_drops $(route.drop_reasons)",
        print "nat_drops $(nat.drop_reasons)",
        print "lb_drops $(lb.drop_reasons)",
        print "held $(add $(nat.held) $(lb.held))",
        print "steering $(nat.steering)",
        print "handed_over $(nat.handed_over)");
}
