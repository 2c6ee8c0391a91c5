// Router, NAPT and load balancer, as in section 5.2 of the CacheDirector paper.
// A library: it defines Chain, for Ethernet frames in and out.
//
// Both directions share one link, and frames go back to the MAC address that they came from.

define($ROUTES "",              // a routes file; without one, 3,120 generated routes and a default
       $PUBLIC 203.0.113.1,     // the NAPT's address
       $BACKEND1 198.51.100.1,
       $BACKEND2 198.51.100.2);

elementclass Chain {
    route :: RouteLookup(FILE $ROUTES, GENERATE 3120);
    ttl :: DecIPTTL;
    nat :: NAPT(ADDRESS $PUBLIC);
    lb :: FlowBalancer(BACKEND $BACKEND1, BACKEND $BACKEND2);
    out :: EtherMirror -> output;

    input
        -> ether :: Classifier(12/0800, -)
        -> header :: CheckIPHeader(OFFSET 14, CHECKSUM true)
        -> direction :: IPClassifier(dst host $PUBLIC, -);
    ether [1] -> not_ipv4 :: Discard;

    // Requests.
    direction [1] -> route -> ttl -> nat -> lb -> out;

    // Replies undo the two rewrites. Their inside destination is on the link.
    direction [0] -> reply_ttl :: DecIPTTL -> [1] lb [1] -> [1] nat [1] -> out;

    print_drops :: Script(TYPE PASSIVE,
        print "not_ipv4 $(not_ipv4.count)",
        print "bad_ip_header $(header.drops)",
        print "ttl_expired $(add $(ttl.drops) $(reply_ttl.drops))",
        print "route_drops $(route.drop_reasons)",
        print "nat_drops $(nat.drop_reasons)",
        print "lb_drops $(lb.drop_reasons)");
}
