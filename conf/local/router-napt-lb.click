// LoadGen and Router-NAPT-LB in one process, with no NIC, huge pages or root.
// The baseline differs only in PLACEMENT=stock:
//   click --dpdk -l 0-1 --no-huge -m 512 --no-pci --vdev net_ring0 --vdev net_ring1 \
//       -- router-napt-lb.click TRACE=campus.pcap PLACEMENT=nearest
//
// The parameters are at the top of the libraries.

require(package "nearslice");
require(library ../parts/router-napt-lb-chain.click);
require(library ../parts/replay.click);
require(library ../parts/ring-testbed.click);
