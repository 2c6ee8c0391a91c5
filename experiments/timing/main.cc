// nearslice-timing, the timed loops of the benchmarks and experiments. Each prints JSON.
#include "command.hh"

namespace nearslice {

using CommandFunction = void(const Arguments &);
CommandFunction placement_round_command, start_up_command, drift_command, containers_command,
    heap_costs_command, hot_objects_command, slice_access_command, isolation_command,
    workloads_command;

} // namespace nearslice

int main(int argc, char **argv) {
    using namespace nearslice;
    return run_command(argc, argv,
                       {{"placement-round", placement_round_command},
                        {"start-up", start_up_command},
                        {"drift", drift_command},
                        {"containers", containers_command},
                        {"heap-costs", heap_costs_command},
                        {"hot-objects", hot_objects_command},
                        {"slice-access", slice_access_command},
                        {"isolation", isolation_command},
                        {"workloads", workloads_command}});
}
