// What the NAPT and the balancer have in common, and all that a host needs to drive either.
//
// State is per core and takes no lock: one thread at a time calls with each `core`. Times are
// milliseconds on any clock that never goes back.
#pragma once

#include "base/cpu.hh"
#include "flow/fragments.hh"

namespace nearslice {

/// The numbers are those of the elements' ports.
enum Direction : unsigned { requests, replies };

/// Adds up `count(core)` over a list of pointers to each core's state.
template <typename Cores, typename Count>
size_t sum_over(const Cores &cores, Count count) {
    size_t total = 0;
    for (const auto &core : cores)
        total += count(*core);
    return total;
}

class FlowEngine {
public:
    static constexpr uint32_t default_capacity = 131072;
    static constexpr uint32_t max_capacity = 1U << 26;
    static constexpr uint32_t housekeeping_interval_ms = 10;

    static uint32_t seconds(uint64_t ms) { return static_cast<uint32_t>(ms / 1000); }

    virtual ~FlowEngine() = default;
    FlowEngine(const FlowEngine &) = delete;
    FlowEngine &operator=(const FlowEngine &) = delete;

    /// Translates a burst's packets. Call release() after it.
    virtual void process(unsigned core, Direction direction, Burst &burst, uint64_t now_ms) = 0;

    /// Calls `take(burst)` with the held fragments that are now translated or given up on, if any.
    template <typename Take>
    void release(unsigned core, Direction direction, uint64_t now_ms, Take take) {
        Fragments &held = fragments(core, direction);
        while (__builtin_expect(held.has_pending(seconds(now_ms)), 0)) {
            Burst burst;
            held.release(burst, seconds(now_ms));
            take(burst);
        }
    }

    /// Forgets a few idle flows. Returns whether it is behind with that.
    virtual bool expire(unsigned core, uint64_t now_ms) = 0;

    /// Expires flows, and calls `take(direction, burst)` with the fragments that it releases. A
    /// host calls it every `housekeeping_interval_ms`, and again soon while it returns true.
    template <typename Take>
    bool housekeeping(unsigned core, uint64_t now_ms, Take take) {
        const bool behind = expire(core, now_ms);
        for (const Direction direction : {requests, replies})
            release(core, direction, now_ms, [&](Burst &burst) { take(direction, burst); });
        return behind;
    }

    // Any thread may call the rest.

    virtual size_t flows() const = 0;
    virtual size_t table_bytes() const = 0;
    virtual bool placed() const = 0;

    /// Returns the table as text, with a line for each flow.
    virtual std::string table(uint64_t now_ms) const = 0;

    size_t held() const {
        size_t total = 0;
        for (const CoreFragments &core : _fragments)
            total += core.by_direction[requests].held() + core.by_direction[replies].held();
        return total;
    }
    size_t bytes() const {
        return table_bytes() +
               2 * _fragments.size() * _fragments.front().by_direction[requests].bytes();
    }

protected:
    /// Throws InputError if `capacity`, the flows of each core, is out of range.
    FlowEngine(size_t cores, uint32_t capacity, bool translates_ipv6) {
        check_capacity(capacity);
        for (size_t core = 0; core < cores; ++core)
            _fragments.push_back({{Fragments(translates_ipv6), Fragments(translates_ipv6)}});
    }

    static void check_capacity(uint32_t capacity) {
        if (capacity == 0 || capacity > max_capacity)
            throw InputError("a capacity of ", capacity, " flows is out of range: give 1 to ",
                             max_capacity);
    }

    /// Takes over the datagrams in progress of an engine that has stopped, and the fragments that
    /// it holds. With another number of cores, their other fragments would not meet them.
    void take_fragments(FlowEngine &old) {
        if (old._fragments.size() == _fragments.size())
            _fragments.swap(old._fragments);
    }

    Fragments &fragments(unsigned core, Direction direction) {
        return _fragments[core].by_direction[direction];
    }

private:
    struct alignas(line_bytes) CoreFragments {
        std::array<Fragments, 2> by_direction;
    };

    std::vector<CoreFragments> _fragments;
};

} // namespace nearslice
