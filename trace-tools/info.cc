#include "commands.hh"
#include "summary/summary.hh"
#include "trace/census.hh"

#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

namespace nearslice {

void trace_info_command(const std::string &path, bool json) {
    const Census census = take_census(path);
    if (census.cut_short)
        std::cerr << "nearslice: warning: trace " << path
                  << " is cut short; only its whole packets are counted\n";
    const Json fields = {{"packets", census.packets},
                         {"original_bytes", census.original_bytes},
                         {"captured_bytes", census.captured_bytes},
                         {"ipv4_tcp", census.ipv4_tcp},
                         {"ipv4_udp", census.ipv4_udp},
                         {"under_100_bytes", census.by_size[0]},
                         {"from_100_to_500_bytes", census.by_size[1]},
                         {"over_500_bytes", census.by_size[2]},
                         {"synthetic", census.synthetic}};
    if (json) {
        Json versioned = {{"format", 1}};
        versioned.update(fields);
        std::cout << versioned.dump(2) << '\n';
        return;
    }
    for (const auto &field : fields.items())
        std::cout << std::left << std::setw(24) << field.key() << field.value().dump() << '\n';
}

} // namespace nearslice
