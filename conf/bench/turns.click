// Lets the arms of a benchmark take turns. The rest of the graph defines two Scripts that take an
// arm's number: choose gives that arm the core, and reading returns its counters.
//
// Each of ARMS first runs for WARM_UP seconds. Then each of TURNS runs for SECONDS to refill the
// caches, and for SECONDS more between two readings. turns.log has the readings, with their times.

turns :: DriverManager(
    export log,
    set left $ARMS,
    label warm_up,
    write choose.run $(shift left),
    wait $WARM_UP,
    goto warm_up $(gt $(length $left) 0),

    set left $TURNS,
    label turn,
    set arm $(shift left),
    write choose.run $arm,
    wait $SECONDS,
    set first $(now) $(reading.run $arm),
    wait $SECONDS,
    set last $(now) $(reading.run $arm),
    set log $log $first $last,
    goto turn $(gt $(length $left) 0),
    stop);
