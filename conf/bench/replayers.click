// The replayers that `nearslice bench loadgen` compares. They take turns to send TRACE flat out,
// and each arm's number is in its name.

// The stock replay sends clones. A safe clone is copied when NumberPacket writes to it. A quick
// one is not, so the number goes into a buffer that an earlier pass may still have in flight.
elementclass StockReplay { $quick |
    input -> source :: ReplayUnqueue(STOP -1, QUICK_CLONE $quick, BURST 32, ACTIVE false)
        -> NumberPacket -> RecordTimestamp(N 20000000, DYNAMIC true) -> output;
}

DPDKInfo(131071);
tx :: ToDPDKDevice(0);

// Quick clones, and the same again as the control.
FromDump($TRACE, TIMING false) -> arm0 :: StockReplay(true) -> tx;
FromDump($TRACE, TIMING false) -> arm1 :: StockReplay(true) -> tx;

// Safe clones.
FromDump($TRACE, TIMING false) -> arm2 :: StockReplay(false) -> tx;

// Zero copy. Unless the trace is in DPDK's buffers, the device copies each packet once more.
FromDump($TRACE, TIMING false) -> EnsureDPDKBuffer -> arm3 :: StockReplay(true) -> tx;

// LoadGen spares payloads only for a device that nothing else feeds, so it has a port of its own.
arm4 :: { source :: LoadGen($TRACE, RATE max, LOOPS 0, ACTIVE false) -> output }
    -> own_tx :: ToDPDKDevice(1);
arm5 :: { source :: LoadGen($TRACE, RATE max, LOOPS 0, ACTIVE false, COPY true) -> output } -> tx;

choose :: Script(TYPE PASSIVE,
    init running 0,
    write arm$running/source.active false,
    set running $1,
    write arm$running/source.active true);
reading :: Script(TYPE PASSIVE, return $(add $(tx.count) $(own_tx.count)));
require(library turns.click);
