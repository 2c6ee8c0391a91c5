// The fastest Router-NAPT-LB that stock elements make. It defines Chain.
// ROUTE_LIST holds the routes, with commas between them. The NAT names a DPDK ring after itself, so
// its name must be short.

elementclass Chain {
    input -> CheckIPHeader(OFFSET 14) -> DirectIPLookup($ROUTE_LIST) -> DecIPTTL
        -> FlowIPManager_CuckooPP -> nat :: FlowIPNAT(SIP 203.0.113.1)
        -> FlowIPLoadBalancer(DST 198.51.100.1, DST 198.51.100.2, VIP 192.0.2.80) -> output;
}
