// Gives the store each placement of TURNS in turn. After SETTLE seconds it adds a reading to
// turns.log, and after SECONDS more another.

require(library ../local/kvs.click);

reading :: Script(TYPE PASSIVE,
    return $(now) $(kvs.count) $(kvs.cycles) $(kvs.placement) $(kvs.summary));

turns :: DriverManager(
    export log,
    set left $TURNS,
    label turn,
    write kvs.place $(shift left),
    wait $SETTLE,
    set log $log $(reading.run),
    wait $SECONDS,
    set log $log $(reading.run),
    goto turn $(gt $(length $left) 0),
    stop);
