// The replayers that `nearslice bench loadgen` compares. Each sends TRACE for ever, flat out.

elementclass Ours {
    DPDKInfo(1023);
    LoadGen($TRACE, RATE max, LOOPS 0) -> output;
}

// The stock replay sends clones. A safe clone is copied when NumberPacket writes to it. A quick
// one is not, so the number goes into a buffer that an earlier pass may still have in flight.
elementclass StockReplay { $quick, $mbufs |
    DPDKInfo($mbufs);
    input -> ReplayUnqueue(STOP -1, QUICK_CLONE $quick, BURST 32)
        -> NumberPacket -> RecordTimestamp(N 50000000, DYNAMIC true) -> output;
}

elementclass SafeClones { FromDump($TRACE, TIMING false) -> StockReplay(false, 1023) -> output }
elementclass QuickClones { FromDump($TRACE, TIMING false) -> StockReplay(true, 1023) -> output }

// Unless the trace is in DPDK's buffers, the device copies each packet once more.
elementclass ZeroCopy {
    FromDump($TRACE, TIMING false) -> EnsureDPDKBuffer -> StockReplay(true, 131071) -> output;
}
