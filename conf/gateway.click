// Router, NAPT and load balancer between real hosts on two ports, with ARP and ICMP errors.
//
// Inside hosts reach the outside through the NAPT, and what they send to VIP is spread over the
// backends, which are outside too. On two NICs:
//   click --dpdk -l 0-3 -a 0000:17:00.0 -a 0000:17:00.1 -- gateway.click NEXT_HOP=203.0.113.254
// On two tap devices, which it creates and you move to the hosts' namespaces:
//   click --dpdk -l 0 --no-huge -m 512 --no-pci --vdev net_tap0,iface=in0 \
//       --vdev net_tap1,iface=out0 -- gateway.click
// net_af_packet works too, except that the kernel reassembles fragments for it and cuts them short.

require(package "nearslice");
require(library parts/ip-link.click);

define($INSIDE 10.0.0.1, $INSIDE_NET 10.0.0.0/24,
       $INSIDE_MAC 02:00:00:00:00:01, $INSIDE_MTU 1500,
       $OUTSIDE 203.0.113.1, $OUTSIDE_NET 203.0.113.0/24,
       $OUTSIDE_MAC 02:00:00:00:00:02, $OUTSIDE_MTU 1500,
       $BUFFER 2176,            // bytes; at least 200 more than the greater MTU
       $NEXT_HOP 203.0.113.254,
       $ROUTES "",              // a file of more routes; output 0 is the outside
       $VIP 192.0.2.80,
       $BACKEND1 198.51.100.1,
       $BACKEND2 198.51.100.2,
       $POLICY round-robin,     // or maglev
       $NAPT FILTERING endpoint-independent,    // any keywords, like FORWARD tcp 80 10.0.0.2
       $NDESC 1024,             // in each receive queue
       $PLACEMENT auto,
       $DURATION 0);            // seconds; 0 runs until Ctrl-C. Then it prints the drops

DPDKInfo(16383, MBUF_SIZE $BUFFER);
NICInfo;
inside :: Link(0, $NDESC, $INSIDE, $INSIDE_MAC, $INSIDE_MTU);
outside :: Link(1, $NDESC, $OUTSIDE, $OUTSIDE_MAC, $OUTSIDE_MTU);
CacheDirector(PLACEMENT $PLACEMENT);

nat :: NAPT(ADDRESS $OUTSIDE, STEER true, $NAPT);
lb :: FlowBalancer(BACKEND $BACKEND1, BACKEND $BACKEND2, POLICY $POLICY, VIP $VIP, BYPASS true);

// Routing comes last, because translation changes destinations.
route :: RouteLookup(0.0.0.0/0 $NEXT_HOP 0, $OUTSIDE_NET 0, $INSIDE_NET 1, FILE $ROUTES, UNROUTED 2);
route [0] -> outside;
route [1] -> inside;
nat -> lb -> route;
lb [1] -> [1] nat [1] -> route;

self :: ICMPPingResponder -> route;
self [1] -> closed_port :: Counter -> Error($INSIDE, unreachable, port) -> route;

inside -> from_inside :: IPClassifier(
    dst host $INSIDE or (dst host $OUTSIDE and ip unfrag and icmp type echo), dst net $INSIDE_NET, -);
from_inside [0] -> whole :: IPClassifier(ip unfrag, -) -> self;
whole [1] -> own_fragment :: Discard;   // IPReassembler loses packets, and is not thread-safe
from_inside [1] -> within :: Hop($INSIDE) => [0, 0] route;
from_inside [2] -> outward :: Hop($INSIDE) -> nat;
outward [1] -> route;

outside -> from_outside :: IPClassifier(
    src net $INSIDE_NET or not dst host $OUTSIDE, ip unfrag and icmp type echo, -);
from_outside [0] -> not_ours :: Discard;
from_outside [1] -> self;
from_outside [2] -> inward :: Hop($OUTSIDE) -> [1] lb;
inward [1] -> route;

// RFC 5508, REQ-8.
nat [2] -> Error($INSIDE, unreachable, 13) -> route;

// These errors are about translated packets, so they go back the way that those came.
route [2] -> Error($INSIDE, unreachable, net) -> [1] lb;
outside [1] -> Error($INSIDE, unreachable, needfrag, PMTU $OUTSIDE_MTU) -> [1] lb;
inside [1] -> Error($OUTSIDE, unreachable, needfrag, PMTU $INSIDE_MTU) -> nat;

Script(goto end $(eq $DURATION 0), wait $DURATION, stop);
DriverManager(print "forwarding", pause,
    write inside/print_drops.run,
    write outside/print_drops.run,
    print "not_ours $(not_ours.count)",
    print "own_fragment $(own_fragment.count)",
    print "closed_port $(closed_port.count)",
    print "bad_options $(add $(within/options.drops) $(outward/options.drops) $(inward/options.drops))",
    print "ttl_expired $(add $(within/ttl.drops) $(outward/ttl.drops) $(inward/ttl.drops))",
    print "route_drops $(route.drop_reasons)",
    print "nat_drops $(nat.drop_reasons)",
    print "lb_drops $(lb.drop_reasons)",
    print "steering $(nat.steering)",
    print "handed_over $(nat.handed_over)");
