// The sources whose pacing `nearslice bench loadgen` compares, and the stock elements that watch
// them. Each source sends PACKETS at PPS, which takes SECONDS.

elementclass Ours { LoadGen($TRACE, RATE ${PPS}pps, DURATION $SECONDS, STOP true) -> output }
elementclass Stock { RatedSource(LENGTH 60, RATE $PPS, LIMIT $PACKETS, STOP true) -> output }

elementclass NoLog { input -> output }
elementclass TimeLog {
    input -> SetTimestamp(PER_BATCH false) -> ToDump($DUMP, SNAPLEN 1, NANO true) -> output;
}
