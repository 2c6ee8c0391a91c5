// Our Router-NAPT-LB as `nearslice bench chain` measures it. It defines Chain.
//
// The stock chain neither tells replies from requests nor swaps MAC addresses, so here those two
// elements are wires. The return path stays connected, and ours keeps all that replies need.
// The traffic is IPv4, so a table for IPv6 would only count against its bytes for a flow.

define($TABLES);                // more keywords for both flow tables, like PLACEMENT nearest

elementclass ReplyClassifier { __REST__ $own | input -> output; Idle -> [1] output }
elementclass EtherMirror { input -> output }
elementclass NAPT { __REST__ $own |
    input [0, 1] => table :: NAPT($own, $TABLES) => [0, 1] output }
elementclass FlowBalancer { __REST__ $own |
    input [0, 1] => table :: FlowBalancer($own, IPV6_CAPACITY 1, $TABLES) => [0, 1] output }

require(library ../parts/router-napt-lb-chain.click);
