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

    /// Returns whether the generator's output is a ToDPDKDevice, and whether that is a NIC's.
    bool is_adjacent() const { return _adjacent != nullptr; }
    bool is_adjacent_nic() const;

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

    /// Makes the adjacent device send what it has queued on this thread. Returns whether it is
    /// still behind with the `given` packets of all `threads`.
    bool is_full(uint64_t given, unsigned threads, Count &count) const;

private:
    uint64_t read(const char *handler) const;

    Router *_router;
    Element *_adjacent = nullptr;
    std::vector<uint16_t> _ports;
    std::vector<uint16_t> _connecting; ///< virtual devices that have a link once a peer connects
    std::list<std::pair<uint16_t, LinkWatch>> _nics;
};

} // namespace nearslice
