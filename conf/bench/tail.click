// Sends TRACE through Chain once at an even rate, and measures its latency.

LoadGen($TRACE, RATE 200kpps, STOP true) -> Chain -> meter :: LatencyMeter;
