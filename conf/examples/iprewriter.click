// Router, NAPT and load balancer from FastClick's own elements, as a chain file.
// To compare it with ours:
//   nearslice run --trace campus.pcap --out results --chain router-napt-lb,iprewriter.click
//
// It also carries the replies of a two-way replay, which share the one input with the requests.

define($PUBLIC 203.0.113.1, $BACKEND1 198.51.100.1, $BACKEND2 198.51.100.2);

elementclass Chain {
    // Ports are given in turn, so that flows to different servers still differ at one backend.
    nat :: IPRewriter(pattern $PUBLIC 1024-65535# - - 0 1, pass 2);
    backends :: RoundRobinIPMapper(- - $BACKEND1 - 0 1, - - $BACKEND2 - 0 1);
    lb :: IPRewriter(backends, pass 2);
    out :: EtherMirror -> output;

    input -> version :: Classifier(12/0800, 12/86dd, -)
        -> CheckIPHeader(OFFSET 14)
        -> DirectIPLookup(0.0.0.0/0 0)
        -> DecIPTTL
        -> direction :: IPClassifier(not ((tcp or udp) and ip unfrag), dst host $PUBLIC, -);

    // Requests.
    direction [2] -> nat -> lb -> out;

    // Replies undo the two rewrites.
    direction [1] -> [1] lb [1] -> [1] nat [1] -> out;

    // IPRewriter knows only IPv4, so IPv6 goes back as it came.
    version [1] -> out;

    // Packets that end in a Discard are counted under its name.
    version [2] -> not_ip :: Discard;
    direction [0] -> no_ports :: Discard;
    lb [2], nat [2] -> no_flow :: Discard;
}
