// Simple forwarding as the body of a Metron chain.
// A body cannot load libraries, so `nearslice metron request` writes them into it.

require(package "nearslice");
require(library ../parts/forwarding-chain.click);

input -> check :: SliceCheck -> chain :: Chain -> forwarded :: CounterMP -> output;
