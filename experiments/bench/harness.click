// Drives Pipeline flat out from a looping capture device, and leaves its packets per second in rate.pps.

rx :: FromDPDKDevice(0) -> Pipeline -> tx :: ToDPDKDevice(0);

rate :: DriverManager(
    export pps 0,
    wait 300ms,                 // until every flow has been seen
    set first $(tx.count),
    set start $(now),
    wait 1s,
    set pps $(div $(sub $(tx.count) $first) $(sub $(now) $start)),
    stop);
