// The shipped Chain, with more keywords for its flow tables. The benchmark's variants use it.

define($TABLES);                // like PLACEMENT nearest

elementclass NAPT { __REST__ $own |
    input [0, 1] => table :: NAPT($own, $TABLES) => [0, 1] output }
elementclass FlowBalancer { __REST__ $own |
    input [0, 1] => table :: FlowBalancer($own, $TABLES) => [0, 1] output }

require(library ../parts/router-napt-lb-chain.click);
