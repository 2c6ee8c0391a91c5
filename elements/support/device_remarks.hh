// What in a configuration keeps the placement of a device's packets from helping.
#pragma once

#include "support/host.hh"

namespace nearslice {

/// Returns sentences on a device that is polled from another NUMA node, or by only some of the
/// threads. It returns them once for each device.
/// If there are `secondary_cpus`, other processes poll it on those.
std::vector<std::string> numa_remarks(Element *device,
                                      const std::vector<unsigned> &secondary_cpus = {});

/// Returns whether a port's driver copies each frame into its mbuf on the polling core.
bool copies_frames(uint16_t port);

/// Returns the elements at which a device's packets go to another thread, with work still to do.
std::vector<Element *> handovers_downstream(Element *device, const RxQueues &queues);

} // namespace nearslice
