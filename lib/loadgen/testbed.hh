// A generator core and a chain core, joined by two rings, on which several arms take turns.
//
// Each arm has its own pool, replay and meter, and its host gives it a chain of its own. A turn
// lasts a few milliseconds and ends when the chain has served its packets, so the chain is only
// ever given one arm's. An arm's clock stops while the others have their turns: it sends the
// packets that it would send alone, at the same times. All arms pass through the same rings and the
// same code. In a two-way replay each arm learns its own chain's translations, from its own meter.
#pragma once

#include "base/statistics.hh"
#include "loadgen/mbuf_source.hh"
#include "loadgen/meter.hh"
#include "loadgen/stall_watch.hh"
#include "net/verdict.hh"
#include "pool/pool_set.hh"
#include "pool/slice_counter.hh"

#include <rte_ring.h>

namespace nearslice {

struct TestbedConfig {
    struct Arm {
        Placement placement;
        MeterFiles files;
    };

    static constexpr unsigned max_arms = 64;

    std::vector<Arm> arms;
    std::vector<std::string> trace; ///< files and folders
    ReplayPlan plan;
    Drift drift = Drift::off;
    MbufFormat format;
    unsigned chain_cpu = 0;
    unsigned ring_depth = PostedBuffers::usual_depth; ///< the buffers that the generator goes round
    unsigned burst = 1;          ///< the generator holds packets back until it has so many
    size_t held_by_chain = 0;    ///< the most mbufs that an arm's chain can keep
    uint64_t seed = 1;           ///< of the order of the turns
    bool demote_headers = false; ///< with CLDEMOTE, which leaves them in the LLC as DDIO does
    bool loopback = false;       ///< the generator gets its packets back at once, with no chain

    /// Returns how many packets can wait for the chain. It is at least what a ring device and
    /// ToDPDKDevice's own queue hold together.
    unsigned queue_capacity() const { return std::max(2048U, ring_depth); }

    /// Returns how many of an arm's mbufs circulate. Flat out, the queue is usually full.
    size_t lap() const {
        const bool flat_out = plan.rate.unit == Rate::Unit::flat_out;
        return ring_depth + format.cache_mbufs + (flat_out ? queue_capacity() : 0);
    }
};

/// Throws InputError unless a testbed can have such a ring and bursts, and the processor can demote
/// headers if it is to.
void check_receiver(const TestbedConfig &config);

class Testbed {
public:
    using Mbufs = MbufSource::Mbufs;

    static constexpr uint64_t turn_ns = 2'000'000;

    /// `config` must have passed check_receiver(). `map` must know the chain's CPU, and outlive the
    /// testbed.
    Testbed(const TestbedConfig &config, SliceMap &map);

    /// Call this on the generator's core until it returns false. A call lasts up to a turn.
    bool generate();

    /// Call this on the chain's core, with the host's own work between the calls. It waits up to
    /// `patience_ns` for a burst. Then it times `process(arm, mbufs, count)`, and calls
    /// `finish(arm, is_timed)`, which must give all that the chain has passed to send_back().
    /// Returns its last reading of the clock.
    template <typename Process, typename Finish>
    uint64_t serve(uint64_t patience_ns, Process process, Finish finish);

    /// Returns packets to the generator, from the chain's core.
    void send_back(unsigned arm, rte_mbuf **mbufs, unsigned count);

    /// Counts packets that the host has had to drop, on the chain's core.
    void count_drops(unsigned arm, Verdict reason, unsigned count) {
        _arms[arm].drops[reason] += count;
    }

    /// Completes the meters' files, once both cores have stopped.
    void finish();

    /// Returns a record of each arm, which includes what all share.
    std::vector<Json> records();

private:
    /// A ring that carries packets one way.
    class Link {
    public:
        explicit Link(unsigned capacity);
        /// Puts the arm's number in each mbuf's `port`. Frees those that do not fit, and returns
        /// how many did.
        unsigned send(unsigned arm, rte_mbuf **mbufs, unsigned count);
        unsigned receive(Mbufs &mbufs) {
            return rte_ring_sc_dequeue_burst(_ring.get(), reinterpret_cast<void **>(mbufs.data()),
                                             mbufs.size(), nullptr);
        }

    private:
        std::unique_ptr<rte_ring, void (*)(rte_ring *)> _ring;
    };

    struct Arm {
        Arm(const TestbedConfig &config, unsigned number, SliceMap &map, ReplayTrace &own_trace);

        PoolSet pools;
        ReplayTrace &trace;

        // The generator's core writes these.
        alignas(line_bytes) MbufSource source;
        Meter meter;
        Histogram stall_free_ns;
        uint64_t paused_ns = 0;     ///< how far the arm's clock is behind the machine's
        uint64_t turn_ended_ns = 0; ///< by the machine's clock
        uint64_t refused = 0;       ///< by the full ring

        // The chain's core writes these.
        alignas(line_bytes) Director *director;
        SliceCounter counter;
        VerdictCounts drops;
        uint64_t arrived = 0;
        uint64_t passed = 0;
        uint64_t passed_later = 0; ///< from a task or a timer, whose time cannot be counted
        uint64_t timed_packets = 0;
        uint64_t service_ns = 0;
    };

    /// Every director hears of every poll, so that all arms pay alike for the drift checks.
    void count_poll(bool is_idle) {
        for (Director *director : _directors)
            director->count_poll(is_idle);
    }

    unsigned send();
    void send_held();
    void receive(unsigned sent);
    bool next_turn();
    bool awaits_late_packets() const;

    TestbedConfig _config;
    SliceMap &_map;
    std::deque<ReplayTrace> _traces; ///< one for all arms, unless it streams
    std::deque<Arm> _arms;
    std::vector<Director *> _directors;
    Link _out;
    Link _back;

    alignas(line_bytes) StallWatch _generator_watch;
    Random _random;
    std::vector<unsigned> _turns_left; ///< in this pass over the arms
    Arm *_arm = nullptr;               ///< whose turn it is
    unsigned _arm_number = 0;
    uint64_t _now_ns = 0;
    uint64_t _turn_end_ns = 0;
    uint64_t _last_arrival_ns = 0;
    unsigned _last_count = 0; ///< of the packets that came then
    uint64_t _enqueued = 0;
    std::array<rte_mbuf *, 2 * Replayer::max_burst> _held{}; ///< until they make a burst
    unsigned _held_count = 0;

    alignas(line_bytes) StallWatch _chain_watch;
    bool _in_burst = false;
    alignas(line_bytes) std::atomic<uint64_t> _served{0};
    std::atomic<bool> _chain_polls{false};
    std::atomic<bool> _chain_defers{false};
    alignas(line_bytes) std::atomic<unsigned> _arm_to_serve{0};
};

template <typename Process, typename Finish>
uint64_t Testbed::serve(uint64_t patience_ns, Process process, Finish finish) {
    constexpr uint64_t own_ns_per_packet = 200;
    const uint64_t called_ns = steady_ns();
    if (!_chain_polls.load(std::memory_order_relaxed)) {
        _chain_watch.start(called_ns);
        _chain_polls = true;
    }
    _chain_watch.after_chain(called_ns);

    Mbufs mbufs;
    unsigned count = 0;
    while ((count = _out.receive(mbufs)) == 0) {
        const uint64_t now_ns = steady_ns();
        _chain_watch.after_own_work(now_ns);
        _chain_watch.idle();
        if (now_ns - called_ns >= patience_ns)
            return now_ns;
        count_poll(true);
    }
    count_poll(false);

    // No mbuf is read before the time starts. The processor would fetch the header along with it,
    // and a layout that slows the one read would seem to speed up the other.
    const unsigned number = _arm_to_serve.load(std::memory_order_relaxed);
    Arm &arm = _arms[number];
    for (unsigned i = 0; i < count; ++i)
        arm.counter.count(_config.format.frame_of(mbufs[i]));
    const uint64_t start_ns = steady_ns();
    _chain_watch.after_own_work(start_ns, count * own_ns_per_packet);

    _in_burst = true;
    if (arm.director)
        arm.director->begin_burst(mbufs.data(), count);
    const bool is_warm = mbufs[0]->hash.usr;
    process(number, mbufs.data(), count);
    const uint64_t end_ns = steady_ns();
    const bool is_timed = !_chain_watch.after_chain(end_ns) && is_warm;
    if (is_timed) {
        arm.service_ns += end_ns - start_ns;
        arm.timed_packets += count;
    }
    finish(number, is_timed);
    _in_burst = false;
    if (arm.director)
        arm.director->end_burst();
    arm.arrived += count;
    _served.store(_served.load(std::memory_order_relaxed) + count, std::memory_order_release);
    return end_ns;
}

} // namespace nearslice
