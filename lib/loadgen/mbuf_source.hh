// A replay into mbufs. The calling core writes into buffers of the receiver's pool, as a NIC's
// DMA would, so the receiving core has to fetch each header through its slice.
#pragma once

#include "base/clock.hh"
#include "loadgen/replayer.hh"
#include "memory/posted_buffers.hh"

namespace nearslice {

class MbufSource {
public:
    using Mbufs = std::array<rte_mbuf *, Replayer::most_burst>;

    /// `trace` and `pool` must outlive the source.
    MbufSource(const ReplayTrace &trace, const ReplayPlan &plan, rte_mempool *pool);

    /// Gives the frames that are due, stamped, to be sent at once. While the pool is empty they
    /// wait, which shows as lag.
    unsigned poll(Mbufs &mbufs);

    const Replayer &replayer() const { return _replayer; }

private:
    const NanoClock &_clock = NanoClock::get();
    Replayer _replayer;
    PostedBuffers _buffers;
};

} // namespace nearslice
