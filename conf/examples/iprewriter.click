// Router, NAPT and load balancer from FastClick's own elements, as a chain file.
// To compare it with ours:
//   nearslice run --trace campus.pcap --out results --chain router-napt-lb,iprewriter.click

define($PUBLIC 203.0.113.1, $BACKEND1 198.51.100.1, $BACKEND2 198.51.100.2);

elementclass Chain {
    backends :: RoundRobinIPMapper(- - $BACKEND1 - 0 1, - - $BACKEND2 - 0 1);

    input -> is_ip :: Classifier(12/0800, -)
        -> CheckIPHeader(OFFSET 14)
        -> DirectIPLookup(0.0.0.0/0 0)
        -> DecIPTTL
        -> has_ports :: IPClassifier((tcp or udp) and ip unfrag, -)
        -> nat :: IPRewriter(pattern $PUBLIC 1024-65535 - - 0 1)
        -> lb :: IPRewriter(backends)
        -> out :: EtherMirror -> output;

    // A capture of one direction has no replies. Any that match a flow go back too.
    nat [1] -> out;
    lb [1] -> out;

    // Packets that end in a Discard are counted under its name.
    is_ip [1] -> not_ipv4 :: Discard;
    has_ports [1] -> no_ports :: Discard;
}
