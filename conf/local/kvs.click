// SliceKVS on one core, driven by LoadGen, with every answer checked.
//
//   nearslice trace kvs requests.pcap
//   click --dpdk -l 0 --no-huge -m 256 --no-pci -- conf/local/kvs.click -h check.summary

require(package "nearslice");

define($TRACE requests.pcap,
       $KEYS 65536,             // the trace's --keys
       $VALUE_SIZE 64,          // and its --value-size
       $PLACEMENT auto,
       $RATE max,
       $LOOPS 1);

DPDKInfo(1023);

gen :: LoadGen($TRACE, RATE $RATE, LOOPS $LOOPS, STOP true, QUIET true)
    -> CheckFrame(JUMBO 0)
    -> kvs :: SliceKVS(FILL $KEYS, VALUE_SIZE $VALUE_SIZE, PLACEMENT $PLACEMENT)
    -> EtherMirror
    -> check :: KVSCheck($KEYS, FILL $KEYS, VALUE_SIZE $VALUE_SIZE)
    -> meter :: LatencyMeter(SOURCE gen);
