// The devices that a generator sends to: their MTU, their links, and whether they are full.
#pragma once

#include "port/link_watch.hh"
#include "support/glue.hh"

#include <list>

namespace nearslice {

class Outlet {
public:
    /// Finds the ToDPDKDevice elements downstream of `generator`, while it is being configured.
    explicit Outlet(Element *generator);

    /// Returns the least MTU of the ports that have a wire behind them, or 0 if none has.
    unsigned mtu() const;

    bool has_nic() const;

    /// Returns whether the generator's output is a ToDPDKDevice that nothing else feeds. Only then
    /// do the device's counts tell what has become of the generator's packets.
    bool is_adjacent() const { return _adjacent != nullptr; }

    /// Returns what must change before a full device can hold the generator back, or null.
    const char *remedy_for_backpressure() const;

    /// Returns whether nothing changes the generator's packets: they go straight to a device that
    /// gives no other program their buffers.
    bool only_reads() const;

    /// Starts to watch the links that can be down, once the ports have started. Returns whether
    /// there are any.
    bool watch_links();

    /// Returns a port whose link is not up, if there is one.
    std::optional<uint16_t> port_without_link() const;

    /// Returns whether a NIC's link is down.
    bool has_lost_link() const;

    /// What one thread remembers of the adjacent device's count, which a handler may reset.
    struct Count {
        uint64_t last = 0;
        uint64_t offset = 0;
    };

    /// Makes the adjacent device send what it has queued on this thread. Returns how many of the
    /// packets that all threads have `given` it are still waiting.
    uint64_t backlog(uint64_t given, Count &count) const;

private:
    uint64_t read(const char *handler) const;

    Router *_router;
    Element *_adjacent = nullptr;
    std::vector<uint16_t> _ports;
    std::vector<uint16_t> _connecting; ///< virtual devices that have a link once a peer connects
    std::list<std::pair<uint16_t, LinkWatch>> _nics;
};

} // namespace nearslice
