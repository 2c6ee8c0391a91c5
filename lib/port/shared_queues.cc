#include "port/shared_queues.hh"

#include "base/error.hh"
#include "port/port.hh"

namespace nearslice {
namespace {

uint16_t queues_of(uint16_t port) {
    rte_eth_dev_info device{};
    if (!rte_eth_dev_is_valid_port(port) || rte_eth_dev_info_get(port, &device) != 0)
        throw InputError("there is no port ", port,
                         ": give DPDK the devices of the primary process");
    return device.nb_rx_queues;
}

} // namespace

SharedQueues::SharedQueues(uint16_t port)
    : _port(port), _is_memif(driver_of(port) == "net_memif"), _ready(!_is_memif),
      _queues(queues_of(port)) {}

void SharedQueues::check_link() {
    for (Queue &queue : _queues)
        queue.lock.lock();
    const bool was_up = link_is_up(_port); // it may have come up after the driver had looked
    _ready = was_up && (is_ready() || link_is_up(_port));
    for (Queue &queue : _queues)
        queue.lock.unlock();
}

} // namespace nearslice
