// Watches a NIC's link from a thread of its own, because asking would stall a polling core.
#pragma once

#include <atomic>
#include <cstdint>
#include <future>
#include <thread>

namespace nearslice {

class LinkWatch {
public:
    /// The port must have started.
    explicit LinkWatch(uint16_t port);
    ~LinkWatch();
    LinkWatch(const LinkWatch &) = delete;
    LinkWatch &operator=(const LinkWatch &) = delete;

    /// Returns whether the link is up. If it has been down, it must since have stayed up for long
    /// enough that the other end is ready too.
    bool up() const { return _up.load(std::memory_order_relaxed); }

    /// Returns how often the link has gone down.
    unsigned losses() const { return _losses.load(std::memory_order_relaxed); }

private:
    void watch(uint16_t port);

    std::atomic<bool> _up;
    std::atomic<unsigned> _losses{0};
    std::promise<void> _stop;
    std::thread _thread;
};

} // namespace nearslice
