// A balancer's backends, which any thread may change while the cores forward without a lock.
#pragma once

#include "base/cpu.hh"
#include "chain/schedule.hh"

#include <atomic>
#include <deque>
#include <mutex>

namespace nearslice {

struct BackendReport {
    Backend backend;
    uint64_t flows = 0;
    uint64_t opened = 0; ///< flows that it was ever given
};

/// Each change makes a new Schedule. An old one is freed once every core has moved past it.
class BackendSet {
public:
    BackendSet(Policy policy, const std::vector<Backend> &backends, size_t cores);

    /// The schedule, which `core` may use until it next calls this.
    const Schedule &current(unsigned core) {
        const Schedule *schedule = _current.load(std::memory_order_acquire);
        _cores[core].version.store(schedule->version(), std::memory_order_release);
        return *schedule;
    }

    void count_opened(unsigned core, uint16_t number) { ++_cores[core].opened[number]; }
    void count_closed(unsigned core, uint16_t number) { ++_cores[core].closed[number]; }

    /// Adds a backend, or gives a known one this weight and makes it active again.
    void add(Backend backend);

    /// A draining backend keeps its flows and gets no new ones. A removed one loses each flow at
    /// its next packet.
    void set_state(uint32_t address, Backend::State state);

    /// By number, removed ones too.
    std::vector<BackendReport> report() const;

private:
    struct alignas(line_bytes) Core {
        std::atomic<uint64_t> version{0}; ///< it uses no older schedule
        std::vector<uint64_t> opened = std::vector<uint64_t>(Schedule::most_backends);
        std::vector<uint64_t> closed = opened;
    };

    BackendReport report_on(size_t number) const;
    uint64_t oldest_version_in_use() const;
    void publish(std::vector<Backend> backends);

    Policy _policy;
    std::vector<Core> _cores;
    std::atomic<const Schedule *> _current{nullptr};
    mutable std::mutex _changing;
    std::deque<Schedule> _schedules;
};

} // namespace nearslice
