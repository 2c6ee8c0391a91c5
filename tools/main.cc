// nearslice-native, the program behind the commands that run an engine.
#include "command.hh"

namespace nearslice {

using CommandFunction = void(const Arguments &);
CommandFunction probe_command, probe_import_command, probe_slice_of_command, sources_command,
    trace_info_command, trace_synth_command, trace_convert_command, trace_split_command,
    trace_kvs_command, routes_command, rules_command, exec_command, partition_show_command,
    partition_set_command, partition_restore_command, partition_agent_command, a4_command,
    a4_load_command, a4_workloads_command, plan_command, embedded_command, check_chain_command;

} // namespace nearslice

int main(int argc, char **argv) {
    using namespace nearslice;
    return run_command(argc, argv,
                       {{"probe", probe_command},
                        {"probe-import", probe_import_command},
                        {"probe-slice-of", probe_slice_of_command},
                        {"sources", sources_command},
                        {"trace-info", trace_info_command},
                        {"trace-synth", trace_synth_command},
                        {"trace-convert", trace_convert_command},
                        {"trace-split", trace_split_command},
                        {"trace-kvs", trace_kvs_command},
                        {"routes", routes_command},
                        {"rules", rules_command},
                        {"exec", exec_command},
                        {"partition-show", partition_show_command},
                        {"partition-set", partition_set_command},
                        {"partition-restore", partition_restore_command},
                        {"partition-agent", partition_agent_command},
                        {"a4", a4_command},
                        {"a4-load", a4_load_command},
                        {"a4-workloads", a4_workloads_command},
                        {"plan", plan_command},
                        {"embedded", embedded_command},
                        {"check-chain", check_chain_command}});
}
