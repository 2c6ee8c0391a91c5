// Leaves in rate.pps the packets per second that the element tx sends.

rate :: DriverManager(
    export pps 0,
    wait $WARM_UP,
    set first $(tx.count),
    set start $(now),
    wait 700ms,
    set pps $(div $(sub $(tx.count) $first) $(sub $(now) $start)),
    stop);
