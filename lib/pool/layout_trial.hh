// Finds the layout under which a pipeline is fastest, from the time that it takes for live traffic.
//
// A trial is a series of blocks, in each of which the layouts take turns in random order. A
// block gives the ratio of each layout's time to stock's, between bursts of the same size. Slow
// changes in the traffic or the machine thus fall on all alike, and fast ones widen the intervals.
// A packet counts for the layout that it arrived in, and only once that layout's buffers have all
// been round, so neither posted buffers nor cold ones mislead. Between trials it rests.
#pragma once

#include "base/locks.hh"
#include "base/statistics.hh"

#include <array>
#include <optional>

namespace nearslice {

/// How much less time one layout takes than another, in percent, with a 99% interval.
struct Gain {
    double percent;
    double low;
    double high;
};

/// Layouts are numbered from `stock`. Only standing() and pin() may be called from other threads.
class LayoutTrial {
public:
    static constexpr unsigned stock = 0;
    static constexpr unsigned max_layouts = 3;
    static constexpr unsigned max_blocks = 32;

    struct Standing {
        unsigned choice = stock;
        bool pinned = false;
        bool running = true;
        uint64_t trials = 0;   ///< that have ended
        uint64_t changes = 0;  ///< of the choice, by those trials
        uint64_t trial_ns = 0; ///< that those took, without any silences
        uint64_t packets = 0;  ///< that met them
        std::array<std::optional<Gain>, max_layouts> gains{}; ///< over stock, in the last trial
    };

    /// Returns about how many packets a whole trial takes, where `lap` buffers circulate.
    static uint64_t usual_packets(size_t lap, unsigned burst);

    /// The first trial starts with the first packet.
    LayoutTrial(unsigned layouts, size_t lap, uint64_t seed);

    /// Returns the layout of the buffers that should be posted now.
    unsigned posting() const { return _posting; }
    bool running() const { return _standing.running; }

    /// Notes a burst while a trial runs. It has no `layout` unless all its packets have the same.
    /// Returns whether to time it.
    bool arrive(std::optional<unsigned> layout, unsigned packets, uint64_t now_ns);

    /// Gives the time of a burst for which arrive() has asked.
    void record(unsigned layout, unsigned packets, uint64_t ns);

    /// Call this now and then. It ends a rest, and takes up a pin.
    void tick(uint64_t now_ns);

    /// Brings the next trial forward, because the last may no longer hold.
    void hasten();

    /// Keeps to a layout, or without one goes back to trials.
    void pin(std::optional<unsigned> layout) { _pin = layout.value_or(no_pin); }

    Standing standing() const;

private:
    static constexpr unsigned no_pin = max_layouts;
    static constexpr unsigned burst_sizes = 33; ///< the last stands for all larger ones

    struct Tally {
        double ns = 0;
        double packets = 0;
    };

    struct Entrant {
        bool in_trial = true;
        uint64_t arrived = 0;                        ///< since its turn began
        std::array<Tally, burst_sizes> tallies{};    ///< in this block
        std::array<double, max_blocks> log_ratios{}; ///< to stock's time; NaN if a block has none
    };

    void begin_trial();
    void begin_block();
    void begin_pass();
    void begin_turn();
    void end_pass();
    void end_block();
    void end_trial();
    double log_ratio(const Entrant &entrant) const;
    std::optional<Gain> gain(unsigned layout, unsigned over) const;
    unsigned choose() const;

    size_t _lap;
    Random _random;
    std::vector<Entrant> _entrants;
    std::vector<unsigned> _turns_left;           ///< in this pass
    std::array<double, burst_sizes> _usual_ns{}; ///< for a packet, whatever its layout
    unsigned _posting = stock;
    unsigned _blocks = 0;
    uint64_t _turn_packets = 0;
    unsigned _passes = 0;       ///< over the layouts, in this block
    uint64_t _timed_bursts = 0; ///< in this block
    uint64_t _packets = 0;      ///< in the last trial
    uint64_t _trial_ns = 0;
    uint64_t _last_burst_ns = 0; ///< of that trial; 0 if there is none, or it was cut short
    bool _hastened = false;
    std::atomic<unsigned> _pin{no_pin};
    SeqLock _publishing;
    Standing _standing;
};

} // namespace nearslice
