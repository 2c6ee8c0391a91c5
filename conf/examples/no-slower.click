// The baseline for slower.click, which has the same elements.

require(library ../parts/router-napt-lb-chain.click);

input -> Chain -> BusyWork(0) -> output;
