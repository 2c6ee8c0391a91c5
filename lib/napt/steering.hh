// Flow rules that have a device deliver each packet to the core of a NAPT that owns it.
#pragma once

#include "napt/napt.hh"

#include <map>
#include <rte_flow.h>

namespace nearslice {

/// The device's side, so that a test can stand in for one.
struct FlowApi {
    decltype(&rte_flow_create) create = rte_flow_create;
    decltype(&rte_flow_destroy) destroy = rte_flow_destroy;
};

struct SteeredPort {
    uint16_t port;
    std::map<unsigned, uint16_t> queue_by_core;
    std::array<bool, 2> carries; ///< by Direction
};

/// Outbound packets are matched by source, and inbound TCP and UDP by public port. A direction gets
/// all its rules or none. Returns the device's reason for refusing, or nothing if it took them all.
std::string steer(const Napt &napt, const SteeredPort &port, const FlowApi &api = {});

} // namespace nearslice
