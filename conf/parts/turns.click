// The testbed on which `nearslice run` and `search` let their arms take turns. They join its output
// n to its input n through the chain of arm n, and give it their options as these parameters.

define($PROFILE "", $MEMORY auto, $MAX_DECOMPRESSED auto, $WARM_UP 0, $INSIDE "",
       $SAMPLES_HELD 1, $CAPTURE "");

SliceInfo(PROFILE $PROFILE);
testbed :: RingTestbed($TRACE, $PLACEMENTS, RATE $RATE, LOOPS $LOOPS, DURATION $DURATION,
    WARM_UP $WARM_UP, FRESH_FLOWS $FRESH_FLOWS, KEEP_CHECKSUMS $KEEP_CHECKSUMS,
    OVERSIZED $OVERSIZED, MAX_GAP $MAX_GAP, MEMORY $MEMORY, MAX_DECOMPRESSED $MAX_DECOMPRESSED,
    TWO_WAY $TWO_WAY, INSIDE $INSIDE,
    DRIFT $DRIFT, SEED $SEED, RING $RING, BURST $BURST, CLDEMOTE $CLDEMOTE,
    SAMPLES $SAMPLES, SAMPLES_HELD $SAMPLES_HELD, CAPTURE $CAPTURE);

DPDKInfo(4095);                 // FastClick's own pool has only the packets that a chain makes
