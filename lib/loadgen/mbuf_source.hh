// A replay into mbufs. Given the receiver's pool, the calling core writes into its buffers as a
// NIC's DMA would, so the receiving core has to fetch each header through its slice.
#pragma once

#include "base/clock.hh"
#include "loadgen/replayer.hh"
#include "loadgen/zero_copy.hh"
#include "pool/dpdk_memory.hh"
#include "pool/pool_alias.hh"

#include <array>
#include <rte_mbuf.h>

namespace nearslice {

/// Empty mbufs that wait to be filled, as in a NIC's receive ring. A pool hands back the mbuf that
/// was freed last, so a source that allocated directly would cycle through a handful of them and
/// measure the luck of their slices. A NIC goes round all its descriptors, and so does this.
class PostedBuffers {
public:
    static constexpr unsigned usual_depth = 512;

    /// The size of one refill. It is also the depth for a pool that no receiver shares, where going
    /// round would only cost time.
    static constexpr unsigned step = 32;

    /// `depth` is a power of two, and at least `step`.
    explicit PostedBuffers(rte_mempool *pool, unsigned depth = usual_depth)
        : _pool(pool), _last(depth - 1), _ring(depth) {
        refill();
    }
    PostedBuffers(const PostedBuffers &) = delete;
    PostedBuffers &operator=(const PostedBuffers &) = delete;

    ~PostedBuffers() {
        while (available() > 0)
            rte_pktmbuf_free(take());
    }

    unsigned available() const { return _posted - _taken; }

    /// Returns the mbuf that has waited longest. There must be one.
    rte_mbuf *take() { return _ring[_taken++ & _last]; }

    /// Replaces the mbufs taken, as far as the pool allows.
    [[gnu::always_inline]] void refill() {
        while (available() + step <= _last + 1 &&
               rte_pktmbuf_alloc_bulk(current_pool(), &_ring[_posted & _last], step) == 0)
            _posted += step;
    }

private:
    /// An alias's new pool has its mbufs in order, but for those in this core's cache.
    [[gnu::always_inline]] rte_mempool *current_pool() {
        if (rte_mempool *now = resolve_alias(_pool); __builtin_expect(now != _current, 0))
            rte_mempool_cache_flush(nullptr, _current = now);
        return _current;
    }

    rte_mempool *_pool;
    rte_mempool *_current = nullptr;
    unsigned _last; ///< index of the ring
    unsigned _posted = 0;
    unsigned _taken = 0;
    std::vector<rte_mbuf *> _ring;
};

class MbufSource {
public:
    using Mbufs = std::array<rte_mbuf *, Replayer::max_burst>;

    /// `trace` and `pool` must outlive the source. If the pool is a receiver's, `ring_depth` is
    /// how many buffers its ring has.
    MbufSource(ReplayTrace &trace, unsigned shard, rte_mempool *pool,
               std::optional<unsigned> ring_depth, Clock clock = {});

    /// Stops copying payloads. Call it before the first poll, and only on ZeroCopy's terms and for
    /// a one-way replay.
    void use_zero_copy(ReplayTrace &trace, unsigned shard, rte_mempool *pool,
                       const MbufFormat &format) {
        _zero_copy.emplace(trace, shard, pool, format);
    }
    const std::optional<ZeroCopy> &zero_copy() const { return _zero_copy; }

    /// Gives the frames that are due, stamped, to be sent at once. While the pool is empty or the
    /// output full they wait, which shows as lag. `paused_ns` is how long the replay's clock has
    /// been stopped so far.
    unsigned poll(Mbufs &mbufs, uint64_t paused_ns = 0, bool output_is_full = false);

    /// See Timetable::set_rate().
    bool set_rate(const Rate &rate, uint64_t paused_ns) {
        return _replayer.set_rate(_clock.now_ns() - paused_ns, rate);
    }

    const Replayer &replayer() const { return _replayer; }

private:
    Clock _clock;
    bool _shares_pool;
    PostedBuffers _buffers;
    std::optional<ZeroCopy> _zero_copy;
    Replayer _replayer;
};

} // namespace nearslice
