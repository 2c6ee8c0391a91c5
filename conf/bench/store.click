// An arm of `nearslice bench kvs`: a store of KEYS values, with a check of every answer.

elementclass Store { $placement |
    input -> kvs :: SliceKVS(FILL $KEYS, PLACEMENT $placement)
        -> EtherMirror
        -> check :: KVSCheck($KEYS, FILL $KEYS)
        -> output;
}
