// Has a device deliver each packet to the core of a NAPT that owns it, by flow rules or by RSS.
#pragma once

#include "napt/napt.hh"
#include "port/port.hh"

#include <map>
#include <rte_flow.h>

namespace nearslice {

/// The device's side, so that a test can stand in for one.
struct DeviceApi {
    decltype(&rte_flow_create) create = rte_flow_create;
    decltype(&rte_flow_destroy) destroy = rte_flow_destroy;
    decltype(&nearslice::driver_of) driver_of = nearslice::driver_of;
    decltype(&nearslice::blank_rss) blank_rss = nearslice::blank_rss;
    decltype(&nearslice::write_rss) write_rss = nearslice::write_rss;
};

struct SteeredPort {
    uint16_t port;
    std::map<unsigned, uint16_t> queue_by_core;
    std::array<bool, 2> carries; ///< by Direction
};

/// How packets reach their owners.
struct Steering {
    enum Way { rules, rss, handover }; ///< from best to worst

    std::array<Way, 2> ways{}; ///< by Direction, the worst of any port
    std::vector<std::string> refusals;

    bool hands_over() const { return ways[requests] == handover || ways[replies] == handover; }
    std::string text() const;
};

/// Outbound packets are matched by source, and inbound TCP and UDP by public port. A direction gets
/// all its rules or none. RSS then does the work of the rules, except for replies on a port
/// that carries requests too.
Steering steer(const Napt &napt, const std::vector<SteeredPort> &ports, const DeviceApi &api = {});

} // namespace nearslice
