// The A4 cache controller (Park et al., ISCA 2025, section 5), as a state machine from samples to
// allocations.
//
// It widens the zone of the low-priority workloads for as long as the high-priority ones keep their
// hit rates, and confines antagonists to a zone that it then narrows. It reads no clock, counter or
// file, so the same samples always give the same decisions. The paper counts ways from the left:
// its way 0 is the highest bit.
#pragma once

#include "base/error.hh"
#include "partition/cat.hh"

#include <optional>

namespace nearslice {

enum class IoKind { none, network, storage };

struct A4Workload {
    std::string name;
    bool high = false;
    IoKind io = IoKind::none;
    bool switchable = true;        ///< whether its devices' DDIO may be turned off
    std::optional<WayMask> ways{}; ///< under `isolate`
};

/// The paper's two baselines, and then its stages A4-a to A4-d, each with those before it.
enum class A4Stage { unmanaged, isolate, priorities, safeguard, dca_off, bypass };

struct A4Settings {
    A4Stage stage = A4Stage::bypass;
    double hit_rate_drop = 0.2;       ///< HPW_LLC_HIT_THR, as a share of the rate before
    double leak_dca_misses = 0.4;     ///< DMALK_DCA_MS_THR
    double leak_storage_share = 0.35; ///< DMALK_IO_TP_THR
    double leak_llc_misses = 0.4;     ///< DMALK_LLC_MS_THR
    double antagonist_misses = 0.9;   ///< ANT_CACHE_MISS_THR
    unsigned stable_samples = 10;
    unsigned revert_samples = 1;
    WayMask dca_ways = 0;        ///< 0 for the highest run of the machine's
    unsigned inclusive_ways = 2; ///< the lowest
};

struct A4Sample {
    struct Counts {
        bool present = false;
        uint64_t mlc_hits = 0;
        uint64_t mlc_misses = 0;
        uint64_t llc_hits = 0;
        uint64_t llc_misses = 0;
        uint64_t io_bytes = 0; ///< from its devices to memory
    };

    std::string failure; ///< if not empty, only `present` is known
    std::vector<Counts> workloads;
    uint64_t dca_hits = 0;
    uint64_t dca_misses = 0;
    uint64_t memory_bytes = 0;
};

struct A4Allocation {
    struct Assignment {
        int zone = -1; ///< -1 leaves it in the default class
        bool dca = true;
    };

    std::vector<WayMask> zones; ///< always as many
    std::vector<Assignment> workloads;
};

class A4Policy {
public:
    enum Zone { io_zone, high_zone, low_zone, trash_zone };

    /// Throws InputError if the zones do not fit the machine.
    A4Policy(const CatCapabilities &capabilities, const A4Settings &settings,
             std::vector<A4Workload> workloads);

    /// Takes the sample of the last allocation's interval. Returns its decisions, with their
    /// reasons.
    std::vector<std::string> step(const A4Sample &sample);

    A4Allocation allocation() const;
    WayMask dca_ways() const { return _settings.dca_ways; }

    /// Returns whether the search has ended. A periodic revert is no search.
    bool settled() const { return _phase >= Phase::settling; }

private:
    enum class Phase { starting, growing, shrinking, settling, stable, reverting };

    /// What one workload has shown: its LLC hit rate, or for storage its bytes.
    struct WorkloadState : A4Workload {
        bool present = false;
        bool antagonist = false;
        double initial_hits = 0; ///< in the initial partition
        double stable_hits = 0;
        double last_hits = 0;
        double detected = 0; ///< an antagonist's symptom() when it was found,
        double stable = 0;   ///< once the search had ended,
        double last = 0;     ///< and before the last shrinking

        std::optional<double> initial_bytes{}; ///< of demoted storage, in the initial partition

        bool guarded() const { return present && high && !antagonist; }
        double symptom(const A4Sample::Counts &counts) const;
    };

    template <typename... Parts>
    void log_decision(const Parts &...parts) {
        _decisions.push_back(concat(parts...));
    }

    void enter(Phase phase, unsigned samples);
    void restart(const std::string &reason);
    bool safeguards() const;
    unsigned max_low_ways() const;
    bool follow_arrivals(const A4Sample &sample);
    bool find_leak(const A4Sample &sample);
    bool find_antagonists(const A4Sample &sample, bool low_too);
    bool restore_antagonists(const A4Sample &sample);
    void grow(const A4Sample &sample);
    void shrink(const A4Sample &sample, bool first);
    void watch(const A4Sample &sample);
    void conclude_revert();

    CatCapabilities _capabilities;
    A4Settings _settings;
    std::vector<WorkloadState> _workloads;
    unsigned _initial_ways;

    Phase _phase = Phase::starting;
    unsigned _samples_left = 0;
    unsigned _low_ways;
    unsigned _trash_ways; ///< at most `_low_ways` count
    bool _backed_off = false;
    bool _has_stable_rates = false;
    bool _holding = false;
    double _last_memory_bytes = 0;
    std::vector<A4Sample::Counts> _reverted; ///< summed over the revert
    std::vector<std::string> _decisions;
};

} // namespace nearslice
