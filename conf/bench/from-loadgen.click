// Sends TRACE through Chain flat out, LOOPS times or with 0 for ever.

pool :: SlicePool(PLACEMENT stock);
rx :: LoadGen($TRACE, RATE max, LOOPS $LOOPS, POOL pool, STOP true)
    -> chain :: Chain
    -> tx :: ToDPDKDevice(0);

// FastClick finds the stock chain's batches only behind a device, even one that is off.
FromDPDKDevice(0, ACTIVE false) -> chain;
