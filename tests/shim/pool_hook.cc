// Preloaded into a stock FastClick, it gives it the pool hook of patches/.
#include <dlfcn.h>
#include <rte_ethdev.h>

extern "C" {

rte_mempool *(*click_rx_pool_hook)(uint16_t port, uint16_t queue, uint16_t descriptors);

int rte_eth_rx_queue_setup(uint16_t port_id, uint16_t rx_queue_id, uint16_t nb_rx_desc,
                           unsigned socket_id, const rte_eth_rxconf *rx_conf,
                           rte_mempool *mb_pool) {
    rte_mempool *own =
        click_rx_pool_hook ? click_rx_pool_hook(port_id, rx_queue_id, nb_rx_desc) : nullptr;
    const auto real = reinterpret_cast<decltype(&rte_eth_rx_queue_setup)>(
        dlsym(RTLD_NEXT, "rte_eth_rx_queue_setup"));
    return real(port_id, rx_queue_id, nb_rx_desc, socket_id, rx_conf, own ? own : mb_pool);
}
}
