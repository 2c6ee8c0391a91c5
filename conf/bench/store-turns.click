// Sends TRACE flat out to the stores in Chain, which take turns, and counts each one's cycles.

DPDKInfo(1023);
LoadGen($TRACE, RATE max, LOOPS 0, QUIET true) -> CheckFrame(JUMBO 0) -> chain :: Chain -> Discard;

choose :: Script(TYPE PASSIVE, write chain/choice.switch $1);
reading :: Script(TYPE PASSIVE, return $(chain/arm$1/kvs.count) $(chain/arm$1/kvs.cycles));
require(library turns.click);
