// What in a configuration keeps the placement of a device's packets from helping.
#pragma once

#include "support/host.hh"

namespace nearslice {

/// Returns the name of a port's driver, like net_mlx5.
std::string driver_of(uint16_t port);

/// Returns whether a port's driver copies each frame into its mbuf on the polling core.
bool copies_frames(uint16_t port);

/// Returns the elements at which a device's packets go to another thread, with work still to do.
std::vector<Element *> handovers_downstream(Element *device, const RxQueues &queues);

} // namespace nearslice
