// Sends TRACE to the first port, LOOPS times at RATE.

gen :: LoadGen($TRACE, RATE $RATE, LOOPS $LOOPS, STOP true)
    -> ToDPDKDevice(0, BURST 1, BLOCKING true);
