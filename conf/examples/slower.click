// Router-NAPT-LB, made slower by a known time. It shows what a job can resolve on your machine:
//   nearslice run --trace campus.pcap --out results --chain no-slower.click,slower.click

require(library ../parts/router-napt-lb-chain.click);
define($TIME 20ns);

input -> Chain -> BusyWork($TIME) -> output;
