#include "loadgen/zero_copy.hh"

#include "pool/dpdk_memory.hh"

#include <rte_malloc.h>

namespace nearslice {
namespace {

/// Below this, a copy costs less than fetching an mbuf that has left the caches.
constexpr unsigned long_frame_bytes = 256;

std::vector<const StoredFrame *> long_frames(ReplayTrace &trace, unsigned shard) {
    std::vector<const StoredFrame *> frames;
    for (const Block &block : trace.blocks())
        for (const StoredFrame *frame = block.begin(shard); frame != block.end(shard);
             frame = frame->next())
            if (frame->stored_bytes >= long_frame_bytes)
                frames.push_back(frame);
    return frames;
}

/// Returns null unless DPDK has room for it, and for the pools that are still to be made.
MbufPool make_pool_if_room(const MbufFormat &format, size_t mbufs) {
    constexpr size_t bytes_for_others = 32 << 20;
    const std::unique_ptr<void, void (*)(void *)> reserve(rte_malloc(nullptr, bytes_for_others, 0),
                                                          rte_free);
    try {
        return reserve ? make_dpdk_pool(format, mbufs, SOCKET_ID_ANY) : nullptr;
    } catch (const OutOfDpdkMemory &) {
        return nullptr;
    }
}

} // namespace

ZeroCopy::ZeroCopy(ReplayTrace &trace, unsigned shard, rte_mempool *pool,
                   const MbufFormat &format) {
    rte_mempool_obj_iter(
        pool,
        [](rte_mempool *, void *, void *object, unsigned) {
            const auto *mbuf = static_cast<rte_mbuf *>(object);
            std::memset(mbuf->buf_addr, 0, mbuf->buf_len);
        },
        nullptr);
    if (!trace.streams() && !trace.plan().fresh_flows)
        make_resident(trace, shard, format);
}

/// The device only reads the resident mbuf, so it can be read meanwhile.
rte_mbuf *ZeroCopy::copy(const rte_mbuf *resident, rte_mbuf *mbuf) {
    const uint16_t bytes = resident->data_len;
    auto *headroom = static_cast<uint8_t *>(mbuf->buf_addr);
    std::memcpy(rte_pktmbuf_append(mbuf, bytes), rte_pktmbuf_mtod(resident, const void *), bytes);
    store(headroom, std::max(bytes, load<uint16_t>(headroom)));
    return mbuf;
}

ZeroCopy::~ZeroCopy() {
    for (const Resident &resident : _residents)
        rte_pktmbuf_free(resident.mbuf);
    retire_pool(std::move(_resident_pool));
}

void ZeroCopy::make_resident(ReplayTrace &trace, unsigned shard, MbufFormat format) {
    const std::vector<const StoredFrame *> frames = long_frames(trace, shard);
    format.data_room = RTE_PKTMBUF_HEADROOM + trace.totals().max_bytes;
    format.cache_mbufs = 0;
    const uint64_t bytes = frames.size() * (format.shape(0).bytes + sizeof(Resident));
    if (frames.empty() || bytes > trace.spare_bytes() / trace.plan().shards ||
        !(_resident_pool = make_pool_if_room(format, frames.size())))
        return;
    // An ended secondary process may have left the pool, with some mbufs still in a device.
    std::vector<rte_mbuf *> mbufs(frames.size());
    if (rte_pktmbuf_alloc_bulk(_resident_pool.get(), mbufs.data(), mbufs.size()) != 0)
        return;
    _residents.reserve(frames.size());
    for (const StoredFrame *frame : frames) {
        rte_mbuf *mbuf = mbufs[_residents.size()];
        auto *data = reinterpret_cast<uint8_t *>(rte_pktmbuf_append(mbuf, frame->bytes));
        frame->copy_to(data);
        _residents.push_back({mbuf, data + frame->stamp_at});
    }
    for (Block &block : trace.blocks()) // so that walking them does not leap from line to line
        block.drop_stored_bytes(shard, long_frame_bytes);
}

} // namespace nearslice
