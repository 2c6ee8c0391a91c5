// A stateless firewall, as a chain file at its simplest: a path from input to output.
// To see what checking the IP checksum costs, copy it, change the copy, and give --chain both:
//   nearslice run --trace campus.pcap --out results --chain firewall.click --set BLOCKED=443

define($BLOCKED 23);            // a port that may not be reached

input -> is_ip :: Classifier(12/0800, -)
    -> CheckIPHeader(OFFSET 14, CHECKSUM true)
    -> rules :: IPFilter(1 src net 127.0.0.0/8,
                         1 dst port $BLOCKED,
                         allow tcp or udp or icmp,
                         1 all)
    -> EtherMirror
    -> output;

// Packets that end in a Discard are counted under its name.
is_ip [1] -> not_ipv4 :: Discard;
rules [1] -> denied :: Discard;
