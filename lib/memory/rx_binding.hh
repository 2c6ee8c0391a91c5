// Gives the receive queues of a running port new pools.
#pragma once

#include <cstdint>
#include <map>

struct rte_mempool;

namespace nearslice {

class DriftFollower;

/// Stops `port`, sets each queue up again with its pool, and restarts the port with the RSS table
/// that it had. Other queues keep their pools. No thread may be polling the port.
void bind_rx_pools(uint16_t port, uint16_t descriptors,
                   const std::map<uint16_t, rte_mempool *> &pools_by_queue);

/// Has every poll of the queue call `follower`, for as long as the port exists.
void follow_rx_queue(uint16_t port, uint16_t queue, DriftFollower &follower);

} // namespace nearslice
