// A replay into mbufs. Given the receiver's pool, the calling core writes into its buffers as a
// NIC's DMA would, so the receiving core has to fetch each header through its slice.
#pragma once

#include "base/clock.hh"
#include "loadgen/replayer.hh"
#include "memory/posted_buffers.hh"

namespace nearslice {

class MbufSource {
public:
    using Mbufs = std::array<rte_mbuf *, Replayer::most_burst>;

    /// `trace` and `pool` must outlive the source. `shares_pool` says that the pool is a
    /// receiver's.
    MbufSource(ReplayTrace &trace, unsigned share, rte_mempool *pool, bool shares_pool,
               Clock clock = {});

    /// Gives the frames that are due, stamped, to be sent at once. While the pool is empty they
    /// wait, which shows as lag.
    unsigned poll(Mbufs &mbufs);

    const Replayer &replayer() const { return _replayer; }

private:
    Clock _clock;
    bool _shares_pool;
    PostedBuffers _buffers;
    Replayer _replayer;
};

/// The CPUs that DPDK leaves for work beside its polling threads.
std::vector<unsigned> spare_cpus();

} // namespace nearslice
