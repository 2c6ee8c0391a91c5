// Measures latency and loss from the stamps of frames that have come back.
//
// Every frame is counted once, as timed, warm-up, foreign or untimed, and every timed one gives a
// sample. The meter needs the generator's clock, and so its machine, but not its process. Only a
// two-way replay needs both in one process, because the meter shows it the requests that return.
#pragma once

#include "base/cpu.hh"
#include "base/locks.hh"
#include "loadgen/measurements.hh"
#include "loadgen/replay_counts.hh"
#include "loadgen/returns.hh"
#include "loadgen/stamp.hh"
#include "trace/pcap.hh"

#include <array>
#include <bitset>
#include <cstdint>
#include <deque>
#include <vector>

namespace nearslice {

/// A sliding window that records which of a stream's recent packets have arrived.
class SequenceWindow {
public:
    /// A packet that this many later ones have overtaken is taken for a first copy.
    static constexpr uint64_t packets = uint64_t{1} << 22;

    struct Arrival {
        uint64_t number; ///< the sequence number without its wrapping
        bool duplicate;
    };

    /// Records an arrival. The send time tells a packet after a long outage from a late one, where
    /// `sequence` cannot.
    Arrival add(uint32_t sequence, uint64_t sent_ns);

    /// Returns how many packets before the latest have not come.
    uint64_t missing() const { return _missing; }

private:
    static constexpr uint64_t words = packets / 64;

    uint64_t &word(uint64_t number) { return _seen[number / 64 % words]; }

    std::vector<uint64_t> _seen = std::vector<uint64_t>(words);
    uint64_t _next = 0;
    uint64_t _latest_ns = 0;
    uint64_t _missing = 0;
};

[[gnu::always_inline]] inline SequenceWindow::Arrival SequenceWindow::add(uint32_t sequence,
                                                                          uint64_t sent_ns) {
    const uint64_t ahead = (sequence - _next) & Stamp::sequence_mask;
    const bool near = ahead <= Stamp::sequence_mask / 2;
    const uint64_t bit = uint64_t{1} << sequence % 64;

    if (sent_ns > _latest_ns || (sent_ns == _latest_ns && near)) {
        const uint64_t number = _next + ahead;
        const uint64_t first_word = (_next + 63) / 64;
        for (uint64_t at = first_word; at <= number / 64 && at < first_word + words; ++at)
            _seen[at % words] = 0;
        word(number) |= bit;
        _missing += near ? ahead : std::min<uint64_t>(ahead, sequence); // else it has started anew
        _next = number + 1;
        _latest_ns = sent_ns;
        return {number, false};
    }

    const uint64_t behind = Stamp::sequence_mask + 1 - ahead;
    if (behind > _next) // from before all that we know
        return {0, false};
    const uint64_t number = _next - behind;
    if (behind <= packets - 64) {
        if (word(number) & bit)
            return {number, true};
        word(number) |= bit;
    }
    _missing -= _missing > 0;
    return {number, false};
}

struct MeterFiles {
    std::string capture; ///< every frame, as pcap
    std::string samples; ///< every sample, as CSV
    uint64_t samples_held = SampleLog::default_capacity;
};

/// Any thread may call any function. Each receiving thread has its own number, and its own counts.
class Meter {
public:
    static constexpr unsigned max_burst = 32;

    struct Frame {
        const uint8_t *data;
        unsigned bytes;
    };

    struct Samples {
        std::array<Sample, max_burst> all;
        unsigned count = 0;
    };

    explicit Meter(unsigned threads = 1, const MeterFiles &files = {});

    /// Sets aside memory for these streams now, rather than at their first packets.
    void prepare_for(unsigned first_stream, unsigned streams);

    /// Calls prepare_for(), and makes all streams foreign that no call has named. Call both before
    /// receiving.
    void expect(unsigned first_stream, unsigned streams);

    /// Makes the packets that were sent earlier foreign. A device may still hold some of another
    /// run.
    void expect_from(uint64_t earliest_ns) { _earliest_ns = earliest_ns; }

    /// Posts a two-way replay's requests to `returns` as they come back. It does nothing for null,
    /// which is what a one-way replay gives. Call it before receiving.
    void report_to(Returns *returns);

    /// Takes at most `max_burst` frames, which arrived at `now_ns`, and returns their samples.
    /// Rates and the series leave out the `paused_ns` for which the replay has been stopped so far.
    Samples receive(unsigned thread, const Frame *frames, unsigned count, uint64_t now_ns,
                    uint64_t paused_ns = 0);

    /// With `sent`, the counts of the expected streams' generators, these also find the packets
    /// lost after the last that came, and the foreign frames of kinds that take no stamp.
    ArrivalCounts counts(const std::optional<ReplayCounts> &sent = {}) const;
    Measurements measurements(const std::optional<ReplayCounts> &sent = {}) const;

    /// Starts the counts, the latencies and the series again. Packets on their way count when they
    /// arrive, or as lost if they never do. The files go on.
    void reset();

    /// Completes the files.
    void finish();

private:
    struct alignas(line_bytes) ThreadState {
        mutable SpinLock lock; ///< contended only once a second, and by readers
        ArrivalCounts counts;
        Histogram second_ns; ///< the latencies of the open second
        Histogram scheduled_ns;
        std::array<Histogram, 2> by_leg_ns;
        std::array<uint64_t, Stamp::streams> latest{}; ///< packet numbers
    };

    /// A copy of a packet may come to any thread, so all share a stream's window. Its lock is taken
    /// no more often than one core of a generator sends.
    struct alignas(line_bytes) Stream {
        mutable SpinLock lock;
        std::optional<SequenceWindow> window;
    };

    /// The generators' packets that a reset has left out of account.
    struct Forgotten {
        uint64_t first_copies = 0;
        uint64_t missing = 0;
        uint64_t untimed = 0;
    };

    std::optional<Sample> read_stamp(const Frame &frame, uint64_t now_ns, ThreadState &thread);
    void note_two_way(const Frame &frame, const Stamp &stamp, uint64_t age_ns, ThreadState &thread);
    uint64_t missing() const;
    void track_sequence(ThreadState &thread, Samples &samples, uint64_t now_ns);
    void write_to_files(const Frame *frames, unsigned count, const Samples &samples,
                        uint64_t replay_ns);
    void close_seconds(uint64_t now_ns);
    SecondStats second_of(const ArrivalCounts &counts, const Histogram &latency_ns) const;

    std::vector<ThreadState> _threads;
    std::bitset<Stamp::streams> _expected;
    uint64_t _earliest_ns = 0;
    std::array<Returns *, Stamp::streams + 1> _returns{}; ///< by stream
    std::atomic<uint64_t> _second_end_ns{0};
    std::atomic<uint64_t> _origin_ns{0};

    // Locks are taken in this order: the series', a thread's, the shared one, a stream's.
    alignas(line_bytes) mutable SpinLock _series_lock;
    std::deque<SecondStats> _series;
    ArrivalCounts _closed; ///< of the seconds in the series
    Histogram _closed_ns;
    Histogram _closing_ns;

    std::array<Stream, Stamp::streams> _streams;

    alignas(line_bytes) mutable SpinLock _shared_lock; ///< receivers take it only to write files
    Forgotten _forgotten;
    std::optional<SampleLog> _log;
    std::optional<PcapWriter> _capture;
    uint64_t _unix_offset_ns = read_ns(CLOCK_REALTIME) - steady_ns();
};

} // namespace nearslice
