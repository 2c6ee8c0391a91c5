// One side of an IPv4 router, and its ICMP errors. A library for gateway.click.

// Takes IP packets whose next hop is annotated. Output 0 has the IP packets that arrive for us to
// take or forward, and output 1 those that are too big to send and may not be fragmented.
elementclass Link { $port, $descriptors, $address, $mac, $mtu |
    tx :: ToDPDKDevice($port, BURST 1);
    input -> fits :: CheckLength($mtu) -> arp :: ARPQuerier($address, $mac) -> tx;
    // IPFragmenter corrupts a batch in which only some packets are too long. Its first fragment is a
    // clone, and FastClick leaks memory if ARPQuerier has to copy one. So Duplicate copies each
    // fragment first, and the originals are discarded.
    fits [1] -> fragmenter :: IPFragmenter($mtu) -> copy :: Duplicate -> arp;
    copy [1] -> Discard;
    fragmenter [1] -> [1] output;

    // Every thread polls every port, so that a NIC can steer packets to the NAPT's owner of them.
    rx :: FromDPDKDevice($port, MTU $mtu, NDESC $descriptors, SCALE parallel)
        -> ours :: HostEtherFilter($mac)
        -> kind :: Classifier(12/0806 20/0001, 12/0806 20/0002, 12/8100, 12/88a8, 12/9100,
                              12/8847, 12/8848, 12/8864, 14/aaaa03, -);
    ours [1] -> other_host :: Discard;
    kind [0] -> ARPResponder($address $mac) -> tx;
    kind [1] -> [1] arp;
    kind [2, 3, 4] => [0, 0, 0] other_vlan :: Discard;
    // CheckFrame would find IP behind MPLS, PPPoE and SNAP, but this link ends none of them.
    kind [5, 6, 7, 8] => [0, 0, 0, 0] encapsulated :: Discard;

    // RFC 1812, sections 5.3.4 and 5.3.7.
    kind [9] -> frames :: CheckFrame -> Strip(14) -> broadcasts :: DropBroadcasts
        -> sane :: IPClassifier(net 0.0.0.0/8 or net 127.0.0.0/8 or net 224.0.0.0/3, -);
    sane [0] -> martian :: Discard;
    sane [1] -> output;

    print_drops :: Script(TYPE PASSIVE,
        print "port $port missed $(rx.hw_dropped) errors $(rx.hw_errors) nombufs $(rx.nombufs) tx_queue_full $(tx.dropped)",
        print "port $port other_host $(other_host.count) other_vlan $(other_vlan.count) encapsulated $(encapsulated.count) broadcast $(broadcasts.drops) martian $(martian.count) too_big $(fragmenter.drops) no_arp $(arp.drops) $(frames.drop_reasons)");
}

// Answers a packet with an error, at most 1,000 times a second (RFC 1812, section 4.3.2.8).
elementclass Error { $source, $type, $code, PMTU $mtu |
    input -> limit :: RatedSplitter(1000) -> ICMPError($source, $type, $code, PMTU $mtu) -> output;
    limit [1] -> Discard;
|| $source, $type, $code |
    input -> limit :: RatedSplitter(1000) -> ICMPError($source, $type, $code) -> output;
    limit [1] -> Discard;
}

// What a router does to each packet that it forwards. Output 1 has the errors.
elementclass Hop { $address |
    input -> options :: IPGWOptions($address) -> ttl :: DecIPTTL -> output;
    options [1] -> Error($address, parameterproblem, erroratptr) -> [1] output;
    ttl [1] -> Error($address, timeexceeded, transit) -> [1] output;
}
