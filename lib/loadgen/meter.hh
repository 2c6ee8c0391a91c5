// Measures latency and loss from the stamps of frames that have come back.
//
// Every frame is counted once, as timed, warm-up, foreign or untimed, and every timed one gives a
// sample. The meter needs the generator's clock, and so its machine, but not its process.
#pragma once

#include "base/cpu.hh"
#include "base/locks.hh"
#include "loadgen/measurements.hh"
#include "loadgen/replay_counts.hh"
#include "loadgen/sample_log.hh"
#include "loadgen/sequence_window.hh"
#include "loadgen/stamp.hh"
#include "trace/pcap.hh"

#include <array>
#include <bitset>
#include <deque>
#include <memory>

namespace nearslice {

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

    explicit Meter(unsigned threads = 1, const MeterFiles &files = {});

    /// Sets aside memory for these streams now, rather than at their first packets.
    void prepare_for(unsigned first_stream, unsigned streams);

    /// Calls prepare_for(), and makes all streams foreign that no call has named. Call both before
    /// receiving.
    void expect(unsigned first_stream, unsigned streams);

    /// Takes at most `max_burst` frames, which arrived at `now_ns`.
    void receive(unsigned thread, const Frame *frames, unsigned count, uint64_t now_ns);

    /// With `sent`, the counts of the expected streams' generators, these also find the packets
    /// lost after the last that came, and the foreign frames of kinds that take no stamp.
    ArrivalCounts counts(const std::optional<ReplayCounts> &sent = {}) const;
    Measurements measurements(const std::optional<ReplayCounts> &sent = {}) const;

    /// Completes the files.
    void finish();

private:
    struct alignas(line_bytes) ThreadState {
        mutable SpinLock lock; ///< contended only once a second, and by readers
        ArrivalCounts counts;
        Histogram second_ns; ///< the latencies of the open second
        Histogram scheduled_ns;
        std::array<uint64_t, Stamp::streams> latest{}; ///< packet numbers
    };

    std::optional<Sample> read_stamp(const Frame &frame, uint64_t now_ns,
                                     ArrivalCounts &counts) const;
    void track_sequence(ThreadState &thread, Sample *samples, unsigned count, uint64_t now_ns);
    void close_seconds(uint64_t now_ns);
    SecondStats second_of(const ArrivalCounts &counts, const Histogram &latency_ns) const;

    std::vector<ThreadState> _threads;
    std::bitset<Stamp::streams> _expected;
    std::atomic<uint64_t> _second_end_ns{0};
    uint64_t _origin_ns = 0;

    // Locks are taken in this order: the series', a thread's, the shared one.
    alignas(line_bytes) mutable SpinLock _series_lock;
    std::deque<SecondStats> _series;
    ArrivalCounts _closed; ///< of the seconds in the series
    Histogram _closed_ns;
    Histogram _closing_ns;

    // A copy of a packet may come to any thread, so all share the windows.
    alignas(line_bytes) mutable SpinLock _shared_lock;
    std::array<std::unique_ptr<SequenceWindow>, Stamp::streams> _windows;
    std::optional<SampleLog> _log;
    std::optional<PcapWriter> _capture;
    uint64_t _unix_offset_ns = unix_offset_ns();
};

} // namespace nearslice
