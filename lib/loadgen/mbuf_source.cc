#include "loadgen/mbuf_source.hh"

#include "base/error.hh"

namespace nearslice {

MbufSource::MbufSource(ReplayTrace &trace, unsigned shard, rte_mempool *pool,
                       std::optional<unsigned> ring_depth, Clock clock)
    : _clock(clock), _shares_pool(ring_depth.has_value()),
      _buffers(pool, ring_depth.value_or(PostedBuffers::step)), _replayer(trace, shard) {
    const unsigned room = rte_pktmbuf_data_room_size(pool) - RTE_PKTMBUF_HEADROOM;
    // A request that is made up may be a stamp longer than its reply.
    const unsigned longest = trace.totals().max_bytes + (trace.plan().two_way ? sizeof(Stamp) : 0);
    const unsigned max_bytes = trace.streams()
                                   ? max_frame_bytes
                                   : std::clamp<unsigned>(longest, line_bytes, max_frame_bytes);
    if (max_bytes > room)
        throw InputError("the trace may have a frame of ", max_bytes, " bytes, and an mbuf holds ",
                         room, ": raise DPDKInfo's MBUF_SIZE");
    if (_buffers.available() == 0)
        throw InputError("pool ", pool->name, " has too few free mbufs: make it larger");
}

unsigned MbufSource::poll(Mbufs &mbufs, uint64_t paused_ns, bool output_is_full) {
    _buffers.refill();
    rte_mbuf **next = mbufs.data();
    const unsigned room = output_is_full ? 0 : _buffers.available();
    const auto copy_into_next = [&](uint16_t bytes) {
        rte_mbuf *mbuf = *next++ = _buffers.take();
        mbuf->pkt_len = mbuf->data_len = bytes;
        return rte_pktmbuf_mtod(mbuf, uint8_t *);
    };
    const auto without_copy = [&](const DueFrame &frame) __attribute__((always_inline)) {
        rte_mbuf *mbuf = *next++ = _zero_copy->mbuf_for(frame, [&] { return _buffers.take(); });
        return rte_pktmbuf_mtod(mbuf, uint8_t *);
    };
    const uint64_t now_ns = _clock.now_ns() - paused_ns;
    const unsigned count = _zero_copy ? _replayer.place(now_ns, room, without_copy)
                                      : _replayer.write(now_ns, room, copy_into_next);
    if (count > 0) {
        // The copies wait in the store buffer for lines that the other core holds. That is the
        // generator's time, not the packet's.
        if (_shares_pool)
            _mm_mfence();
        _replayer.stamp(_clock.now_ns() - paused_ns, paused_ns);
    }
    return count;
}

} // namespace nearslice
