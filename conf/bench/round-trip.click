// The shipped Chain, with backends that answer at once. Each request comes back through it as a
// reply, and only that leaves.

require(library ../parts/router-napt-lb-chain.click);

elementclass Chain {
    input -> Paint(0) -> chain :: Chain -> leg :: PaintSwitch;
    leg [0] -> Paint(1) -> IPMirror -> chain;
    leg [1] -> output;
}
