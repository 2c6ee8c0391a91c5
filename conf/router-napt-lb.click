// Router-NAPT-LB on a DPDK port, for a machine that loadgen.click sends to.
//
// On a NIC, with eight cores; the baseline is PLACEMENT=stock, and the default is auto:
//   click --dpdk -l 0-7 -a 0000:17:00.0 -- router-napt-lb.click PLACEMENT=nearest
// On a virtual device, with no huge pages:
//   click --dpdk -l 0 --no-huge -m 512 --no-pci --vdev net_null0 -- router-napt-lb.click DURATION=1
//
// The parameters are at the top of the two libraries.

require(package "nearslice");
require(library parts/router-napt-lb-chain.click);
require(library parts/device-under-test.click);
