// Gives a port's receive queues pools of their own.
#pragma once

#include <cstdint>
#include <functional>
#include <map>

struct rte_mempool;

namespace nearslice {

class Director;

/// The number in each of a port's queues.
struct Descriptors {
    uint16_t rx;
    uint16_t tx;
};

/// Stops `port`, sets each queue up again with its pool, and restarts the port with the RSS table
/// that it had. Other queues keep their pools. No thread may be polling the port.
void bind_rx_pools(uint16_t port, Descriptors descriptors,
                   const std::map<uint16_t, rte_mempool *> &pools_by_queue);

/// Gives a queue's pool, or null to leave it the host's.
using RxPoolSource = std::function<rte_mempool *(uint16_t queue, uint16_t descriptors)>;

/// Makes a host that has the hook of patches/ ask `source` before it first starts `port`. An empty
/// `source` withdraws the offer. It does nothing if the host has no hook.
void offer_rx_pools(uint16_t port, RxPoolSource source);

/// Makes every poll of the queue call `director`, for as long as the port exists.
void watch_rx_queue(uint16_t port, uint16_t queue, Director &director);

} // namespace nearslice
