// Stands for what comes before and after a chain, so that FastClick can check the chain alone.
// `nearslice` puts it before the text of a chain file.

input :: InfiniteSource(ACTIVE false);
output :: LatencyMeter;
