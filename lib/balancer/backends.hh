// A balancer's backends, which any thread may change while the cores forward without a lock.
#pragma once

#include "base/cpu.hh"
#include "flow/ipv6_key.hh"

#include <atomic>
#include <deque>
#include <mutex>
#include <string_view>
#include <vector>

namespace nearslice {

enum class Policy {
    round_robin,
    weighted, ///< round robin, with each backend's turns spread evenly through the cycle
    maglev,   ///< Eisenbud et al., NSDI 2016: the flow's hash decides, alike in every process
};

Policy parse_policy(std::string_view text);

struct Backend {
    enum State : uint8_t { active, draining, removed };

    static constexpr unsigned max_weight = 1000;

    IpAddress address;
    uint16_t weight = 1;
    State state = active;

    /// Reads `ADDRESS [WEIGHT]`.
    static Backend parse(std::string_view text);
};

/// The backends, and the order in which new flows take them. A schedule never changes; a new one
/// replaces it. A backend's number is its index, and outlasts its removal.
class Schedule {
public:
    static constexpr size_t max_backends = 4096;

    Schedule(Policy policy, std::vector<Backend> backends, uint64_t version);

    const std::vector<Backend> &backends() const { return _backends; }

    /// Returns each backend's address in network order, if they are of IPv4.
    const std::vector<uint32_t> &ipv4_addresses() const { return _ipv4_addresses; }

    uint64_t version() const { return _version; }

    /// Returns the backends' numbers in the order of their turns. It is empty if none is active.
    const std::vector<uint16_t> &cycle() const { return _cycle; }

    /// Returns where a new flow falls in the cycle. `turns` counts the core's earlier flows.
    template <typename Key>
    size_t position(const Key &key, uint64_t turns) const {
        return _policy == Policy::maglev ? scale(key.hash(fixed_hasher), _cycle.size())
                                         : turns % _cycle.size();
    }

private:
    Policy _policy;
    std::vector<Backend> _backends;
    std::vector<uint32_t> _ipv4_addresses;
    uint64_t _version;
    std::vector<uint16_t> _cycle;
};

struct BackendReport {
    Backend backend;
    uint64_t flows = 0;
    uint64_t opened = 0; ///< flows that it was ever given
};

/// Each change makes a new Schedule. An old one is freed once every core has moved past it.
class BackendSet {
public:
    BackendSet(Policy policy, const std::vector<Backend> &backends, size_t cores);

    /// Returns the schedule, which `core` may use until it next calls this.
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
    void set_state(IpAddress address, Backend::State state);

    /// Reports on every backend in the order of their numbers, removed ones too.
    std::vector<BackendReport> report() const;

private:
    struct alignas(line_bytes) Core {
        std::atomic<uint64_t> version{0}; ///< it uses no older schedule
        std::vector<uint64_t> opened = std::vector<uint64_t>(Schedule::max_backends);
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
