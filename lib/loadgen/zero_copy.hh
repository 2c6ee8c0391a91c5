// Puts a replay's frames in mbufs without copying their payloads, for a device that only reads.
//
// A long frame gets an mbuf of its own, if memory allows, and goes out in it on every pass. While
// the device still holds that mbuf, the frame is copied to another instead. Of the other frames,
// only what the trace has stored is written. The rest of such a frame is zeros, as in a capture of
// headers, and the mbufs are kept zero for it.
#pragma once

#include "loadgen/flow_headers.hh"
#include "loadgen/stamp.hh"
#include "loadgen/timetable.hh"
#include "pool/mbuf_pool.hh"

#include <rte_mbuf.h>

namespace nearslice {

class ZeroCopy {
public:
    /// Nothing else may use `pool` or the shard, or change the packets that are sent.
    ZeroCopy(ReplayTrace &trace, unsigned shard, rte_mempool *pool, const MbufFormat &format);
    ZeroCopy(const ZeroCopy &) = delete;
    ZeroCopy &operator=(const ZeroCopy &) = delete;
    ~ZeroCopy();

    /// Returns an mbuf with the frame, which the caller frees. It must be given every frame of the
    /// shard in turn. `take_mbuf()` returns an empty one of the pool's.
    template <typename TakeMbuf>
    [[gnu::always_inline]] rte_mbuf *mbuf_for(const DueFrame &frame, TakeMbuf take_mbuf) {
        if (frame.stored->stored_bytes > 0)
            return write_over(take_mbuf(), frame);
        rte_mbuf *resident = next_resident();
        if (__builtin_expect(rte_mbuf_refcnt_read(resident) > 1, 0))
            return copy(resident, take_mbuf());
        rte_mbuf_refcnt_set(resident, 2);
        return resident;
    }

    /// Returns how many frames have mbufs of their own.
    size_t resident_frames() const { return _residents.size(); }

private:
    struct Resident {
        rte_mbuf *mbuf;
        const uint8_t *stamp;
    };

    void make_resident(ReplayTrace &trace, unsigned shard, MbufFormat format);
    static rte_mbuf *copy(const rte_mbuf *resident, rte_mbuf *mbuf);

    [[gnu::always_inline]] rte_mbuf *next_resident() {
        constexpr size_t lead = 16;
        if (_next + lead < _residents.size()) {
            const Resident &coming = _residents[_next + lead];
            __builtin_prefetch(coming.mbuf, 1);
            __builtin_prefetch(coming.stamp, 1);
            __builtin_prefetch(&coming.mbuf->next);
        }
        rte_mbuf *mbuf = _residents[_next].mbuf;
        _next = _next + 1 == _residents.size() ? 0 : _next + 1;
        return mbuf;
    }

    /// The headroom starts with two numbers that say where the mbuf is not zero: the length of its
    /// head, and the offset of its stamp.
    [[gnu::always_inline]] static rte_mbuf *write_over(rte_mbuf *mbuf, const DueFrame &frame) {
        auto *headroom = static_cast<uint8_t *>(mbuf->buf_addr);
        uint8_t *data = headroom + RTE_PKTMBUF_HEADROOM;
        const unsigned bytes = frame.stored->bytes;
        const unsigned old_head_bytes = load<uint16_t>(headroom);
        store(data + load<uint16_t>(headroom + 2), Stamp{});
        store(headroom + 2, frame.stored->stamp_at);
        mbuf->pkt_len = mbuf->data_len = bytes;
        unsigned head_bytes = frame.stored->copy_stored(data);
        if (old_head_bytes > head_bytes)
            std::memset(data + head_bytes, 0, old_head_bytes - head_bytes);
        if (__builtin_expect(frame.fresh_pass != 0, 0))
            head_bytes = std::max(head_bytes, shift_flow_port(data, bytes, frame.fresh_pass));
        store<uint16_t>(headroom, head_bytes);
        return mbuf;
    }

    size_t _next = 0;
    std::vector<Resident> _residents;
    MbufPool _resident_pool;
};

} // namespace nearslice
