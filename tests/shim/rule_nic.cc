// Preloaded into Click, it makes a virtual device claim to be an mlx5, which takes RULE_ROOM rules.
// It appends +QUEUE to RULE_LOG for each that it is given, and -QUEUE for each that is removed.
#include <cstdlib>
#include <dlfcn.h>
#include <fstream>
#include <rte_ethdev.h>
#include <rte_flow.h>

struct rte_flow {
    int queue;
};

namespace {

long installed = 0;

void log(char change, const rte_flow &rule) {
    std::ofstream(std::getenv("RULE_LOG"), std::ios::app) << change << rule.queue << '\n';
}

} // namespace

extern "C" int rte_eth_dev_info_get(uint16_t port_id, rte_eth_dev_info *dev_info) {
    const int status = reinterpret_cast<int (*)(uint16_t, rte_eth_dev_info *)>(
        dlsym(RTLD_NEXT, "rte_eth_dev_info_get"))(port_id, dev_info);
    dev_info->driver_name = "mlx5_pci";
    return status;
}

extern "C" rte_flow *rte_flow_create(uint16_t, const rte_flow_attr *, const rte_flow_item *,
                                     const rte_flow_action *actions, rte_flow_error *error) {
    if (installed == std::strtol(std::getenv("RULE_ROOM"), nullptr, 10)) {
        error->message = "the table is full";
        return nullptr;
    }
    auto *rule = new rte_flow{-1};
    for (; actions->type != RTE_FLOW_ACTION_TYPE_END; ++actions)
        if (actions->type == RTE_FLOW_ACTION_TYPE_QUEUE)
            rule->queue = static_cast<const rte_flow_action_queue *>(actions->conf)->index;
    ++installed;
    log('+', *rule);
    return rule;
}

extern "C" int rte_flow_destroy(uint16_t, rte_flow *flow, rte_flow_error *) {
    --installed;
    log('-', *flow);
    delete flow;
    return 0;
}
