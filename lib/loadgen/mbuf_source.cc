#include "loadgen/mbuf_source.hh"

#include "base/error.hh"

namespace nearslice {

MbufSource::MbufSource(const ReplayTrace &trace, const ReplayPlan &plan, rte_mempool *pool)
    : _replayer(trace, plan), _buffers(pool) {
    const unsigned room = rte_pktmbuf_data_room_size(pool) - RTE_PKTMBUF_HEADROOM;
    for (const ReplayTrace::Frame &frame : trace.frames())
        if (frame.bytes > room)
            throw InputError("the trace has a frame of ", frame.bytes, " bytes, and an mbuf holds ",
                             room, ": raise DPDKInfo's MBUF_SIZE");
    if (_buffers.available() == 0)
        throw InputError("pool ", pool->name, " has too few free mbufs: make it larger");
}

unsigned MbufSource::poll(Mbufs &mbufs) {
    _buffers.refill();
    const uint64_t now_ns = _clock.now_ns();
    const unsigned most = std::min<unsigned>(mbufs.size(), _buffers.available());
    unsigned count = 0;
    while (_replayer.due(now_ns) && count < most) {
        rte_mbuf *mbuf = mbufs[count++] = _buffers.take();
        mbuf->data_len = static_cast<uint16_t>(_replayer.write(rte_pktmbuf_mtod(mbuf, uint8_t *)));
        mbuf->pkt_len = mbuf->data_len;
    }
    if (count > 0) {
        // The copies wait in the store buffer for lines that the other core holds. That is the
        // generator's time, not the packet's.
        _mm_mfence();
        _mm_lfence();
        _replayer.stamp(_clock.now_ns());
    }
    return count;
}

} // namespace nearslice
